"""A stand-in for the Slicer application, on Slicer's own MRML (slicer-core) and real Qt (PySide6)."""
