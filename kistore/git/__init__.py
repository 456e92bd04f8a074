"""The repository: reading and writing its objects, its locks, and its remotes."""
