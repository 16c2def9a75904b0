"""The public ways to a result: `segment` a scan or start `from_outline`, and `refine` either."""
