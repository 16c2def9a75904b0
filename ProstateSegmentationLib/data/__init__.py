"""The synthetic scan."""
