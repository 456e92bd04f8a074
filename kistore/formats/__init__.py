"""Readers for the files that people have. Each fills the same `Batch`."""
