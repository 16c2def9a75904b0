"""The parts of the Slicer module. They convert between nodes and ProstateSegmentationLib."""
