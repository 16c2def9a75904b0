"""The cases of a batch folder: their records, results and files."""
