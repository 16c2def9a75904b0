"""The child process, and what passes to it. Only `worker` and `process` import slicer or qt."""
