"""A person's points, ends, curves and strokes, and their history."""
