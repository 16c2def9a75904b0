"""What runs in the child process. Nothing here imports slicer or qt."""
