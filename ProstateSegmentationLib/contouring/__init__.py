"""The general `contour` tool: the level set for any structure, learned from examples."""
