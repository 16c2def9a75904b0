"""A person's curves, points and end slices, and the corrections that they make."""
