"""The appearance model: a small network, and the simulated scans that train it."""
