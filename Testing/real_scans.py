"""Where the real scans are. Tests that need them skip, and say why, if they are absent."""

import os
from pathlib import Path

import pytest

_BESIDE_THE_CHECKOUT = Path(__file__).resolve().parents[2] / "shared" / "data"
DATA = Path(os.environ.get("PROSTATE_SEG_DATA") or _BESIDE_THE_CHECKOUT).absolute()

needs_real_scans = pytest.mark.skipif(
    not DATA.is_dir(), reason=f"the real scans are not part of the project, and not in {DATA}; set PROSTATE_SEG_DATA"
)
