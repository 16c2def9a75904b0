"""The atlas library as data: its file, its atlases, and choosing among them."""
