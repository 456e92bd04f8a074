"""What changed from one revision of a project to the next: `check`, `diff` and `trend`."""
