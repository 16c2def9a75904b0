"""Following a patient: carrying an earlier outline over to a new scan, and saying what changed."""
