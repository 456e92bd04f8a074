"""The cache, and answers built from it."""
