"""What a run is given: finding the scans, and matching a PSA list and references to them."""
