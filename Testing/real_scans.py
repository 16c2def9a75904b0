"""Where the real scans are. Tests that need them skip, and say why, if they are absent."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("PROSTATE_SEG_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))

needs_real_scans = pytest.mark.skipif(
    not DATA.is_dir(), reason="the real scans are not part of the project; set PROSTATE_SEG_DATA to their folder"
)
