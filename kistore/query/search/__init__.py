"""The query language of `search` and `resolve`."""
