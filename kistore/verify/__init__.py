"""Whether files, commits and whole stores are sound, and how to mend those that are not."""
