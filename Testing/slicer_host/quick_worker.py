"""The module's real child process, with the stand-in of `quick_pipeline`."""

import sys

sys.path.extend(sys.argv[1:])

import quick_pipeline  # noqa: F401
from ProstateSegmentationSlicer.background import main

main.serve()
