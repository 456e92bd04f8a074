"""Whose word counts, and what it is worth. No I/O."""
