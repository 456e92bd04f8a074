"""The hardware and models that a store covers, and who holds its records."""
