"""The store on disk: layout, git reads and commits, checks, and exchange."""
