"""Reading and changing Slicer's scene: nodes, segments, views and seeds."""
