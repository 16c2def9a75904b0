from pathlib import Path

import pytest

from ProstateSegmentationLib.cohort.cases import Case
from ProstateSegmentationLib.cohort.matching import match
from ProstateSegmentationLib.errors import InputError

FILES = ["north/p1", "south/p1", "south/p2_0000", "p3/t2", "p3/adc", "p30", "Müller"]
CASES = [*(Case(name, Path(f"{name}.nii.gz")) for name in FILES), Case("p4/study/6", Path("p4/study/6"))]


@pytest.mark.parametrize(
    ("name", "case"),
    [
        ("north/p1", "north/p1"),
        ("south\\p1.nii.gz", "south/p1"),
        ("P2", "south/p2_0000"),
        ("south/p2_seg.nrrd", "south/p2_0000"),
        ("p3", "p3/t2"),
        ("p3/seg.nii.gz", "p3/t2"),
        ("p4", "p4/study/6"),
        ("Mu\u0308ller", "Müller"),
    ],
)
def test_a_name_finds_its_case(name, case):
    assert match({name: 1, "p": 2}, CASES, "entry") == ({case: 1}, ["p"])


@pytest.mark.parametrize(
    ("named", "cause"),
    [
        ({"p1": 1}, "fits both 'north/p1' and 'south/p1'"),
        ({"p30": 1, "p30.nii.gz": 2}, "keep one"),
        ({"east/p1": 1}, "No entry fits any case"),
    ],
)
def test_a_doubtful_match_is_refused(named, cause):
    with pytest.raises(InputError, match=cause):
        match(named, CASES, "entry")
