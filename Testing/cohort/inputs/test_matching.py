from pathlib import Path

import pytest

from ProstateSegmentationLib.cohort.inputs.case import Case
from ProstateSegmentationLib.cohort.inputs.matching import match_psa, match_references
from ProstateSegmentationLib.cohort.inputs.psa import PsaList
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
    assert match_psa(PsaList({name: 1, "p": 2}), CASES) == {case: name}
    assert match_references({name: Path("label.nii")}, CASES) == {case: name}


@pytest.mark.parametrize(
    ("named", "cause"),
    [
        ({"p1": 1}, "fits both 'north/p1' and 'south/p1'"),
        ({"p30": 1, "p30.nii.gz": 2}, "keep one"),
        ({"east/p1": 1}, "No PSA entry fits any case"),
    ],
)
def test_a_doubtful_match_is_refused(named, cause):
    with pytest.raises(InputError, match=cause):
        match_psa(PsaList(named), CASES)


@pytest.mark.parametrize(
    ("name", "values", "key"),
    [
        ("17/2", {"2": 48, "17": None}, None),
        ("17/2", {"2": None, "17": 48}, None),
        ("17/2", {"2": 48}, None),
        ("p17/2", {"2": 48}, None),
        ("p17/p2", {"p2": 48}, None),
        ("Smith/2", {"2": 48, "Smith": None}, None),
        ("17/2", {"17": 6.5}, "17"),
        ("17/2", {"17/2": 6.5, "2": 48}, "17/2"),
        ("north/2", {"2": 48}, "2"),
        ("south/p8", {"p8": 7.2, "south/p7": 14}, "p8"),
        ("site1/p2", {"p2": 48}, "p2"),
    ],
)
def test_a_value_never_goes_to_a_case_by_a_guess(name, values, key):
    cases = [Case(name, Path(f"{name}.nii.gz")), Case("other", Path("other.nii"))]
    assert match_psa(PsaList(values | {"other": 1}), cases).get(name) == key


def studies(**ids):
    return [Case(name, Path(name), patient_id=patient) for name, patient in ids.items()]


@pytest.mark.parametrize(
    ("cases", "keyed_by", "expected"),
    [
        (studies(x="a", y="b"), "", {"x": "a", "y": "b"}),
        (studies(x="a", b=""), "patient id", {"x": "a", "b": "b"}),
        (studies(x="a", y="b", z="b"), "patient id", {"x": "a"}),
        (studies(a="b", b="a"), "patient id", {"a": "b", "b": "a"}),
        (studies(a="b", b="a"), "case", {"a": "a", "b": "b"}),
        (studies(a="anonymous", b="anonymous"), "patient id", {"a": "a", "b": "b"}),
    ],
)
def test_a_patient_id_is_a_key_if_one_case_alone_has_it(cases, keyed_by, expected):
    assert match_psa(PsaList({"a": 1, "b": 2}, keyed_by), cases) == expected


def test_names_and_patient_ids_that_disagree_are_refused():
    with pytest.raises(InputError, match="head that column"):
        match_psa(PsaList({"a": 1, "b": 2}), studies(a="b", b="a"))


@pytest.mark.parametrize(
    ("cases", "keys", "expected"),
    [
        (studies(x="0007", y="0120"), ["7", "120"], {"x": "7", "y": "120"}),
        (studies(**{"007/t2": "", "120/t2": ""}), ["7", "120"], {"007/t2": "7", "120/t2": "120"}),
        (studies(x="0007", y="0120"), ["7", "0120"], {"y": "0120"}),
        (studies(x="0007", y="07", z="120"), ["7", "120"], {"z": "120"}),
        (studies(**{"17/002": "", "120/t2": ""}), ["2", "120"], {"120/t2": "120"}),
    ],
)
def test_a_number_that_lost_its_zeros_in_a_spreadsheet_finds_its_case_if_that_is_certain(cases, keys, expected):
    assert match_psa(PsaList({key: float(key) for key in keys}), cases) == expected
