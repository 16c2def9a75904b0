"""Read the batch folders of releases 0.2.0 and 0.3.0. A case takes the present form when it is next written."""
