"""Import `short_lessons` where tests add scans to a library, and need not wait for all that they could teach."""

import pytest

from ProstateSegmentationLib.network import tuning


@pytest.fixture(autouse=True)
def short_lessons(monkeypatch):
    monkeypatch.setattr(tuning, "UPDATES", 1)
