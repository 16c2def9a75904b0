"""A learned likelihood of gland and zones, and the simulated scans that train it."""
