"""Starts the module's real child process with the stand-in of `quick_pipeline`."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent))

import quick_pipeline  # noqa: F401
