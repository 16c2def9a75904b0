"""What the child process runs before its first request: it loads the library, so that the first task need not."""

from contextlib import suppress
from importlib import import_module

# A task meets the same fault again, and reports it.
with suppress(ImportError):
    import_module("ProstateSegmentationSlicer.background.jobs")
    import_module("ProstateSegmentationLib.pipeline.automatic")
