"""Running a user's own harness. Only `run` and `reproduce` come here."""
