"""The results that `Store` returns. `--json` prints them, with camelCase names."""
