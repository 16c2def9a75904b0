"""What the pipeline runs, in order: locate, register, fuse, likelihood, surface, evidence."""
