"""Import `short_fine_tuning` where tests add scans to a library, and need not wait for all its updates."""

import pytest

from ProstateSegmentationLib.network import tuning


@pytest.fixture(autouse=True)
def short_fine_tuning(monkeypatch):
    monkeypatch.setattr(tuning, "UPDATES", 1)
