"""The SQLite cache of a records/ tree. All SQL is here, behind `Tables` and `SearchIndex`."""
