"""The command line: parse, call `Store`, render."""
