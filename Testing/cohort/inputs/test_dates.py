"""PSA lists with a dated row for each study."""

from datetime import date
from pathlib import Path

import pytest

from ProstateSegmentationLib.cohort.inputs.case import Case
from ProstateSegmentationLib.cohort.inputs.dates import read_dates
from ProstateSegmentationLib.cohort.inputs.matching import match_psa, psa_values
from ProstateSegmentationLib.cohort.inputs.psa import read_psa_list
from ProstateSegmentationLib.errors import InputError

CASES = [
    Case("p1/first", Path("a"), patient_id="17", study_date="2020-03-01"),
    Case("p1/second", Path("b"), patient_id="17", study_date="2021-03-01"),
    Case("p2", Path("c"), patient_id="18", study_date="2020-06-01"),
    Case("p3", Path("d.nii")),
]


def values(tmp_path, text):
    (tmp_path / "psa.csv").write_text(text)
    entries = read_psa_list(tmp_path / "psa.csv")
    return psa_values(entries, match_psa(entries, CASES), CASES)


@pytest.mark.parametrize(
    "cells",
    [
        ["2020-02-03"],
        ["20200203"],
        ["2020/2/3 00:00"],
        ["3.2.2020"],
        ["03.02.20"],
        ["3/2/2020", "13/2/2020"],
        ["2/3/2020", "2/13/2020"],
    ],
)
def test_a_date_is_read_in_any_order_that_is_certain(cells):
    assert read_dates(cells)[cells[0]] == date(2020, 2, 3)


@pytest.mark.parametrize(
    "cells", [["3/2/2020"], ["13/2/2020", "2/13/2020"], ["2020-13-01"], [""], ["43864"], ["202011"]]
)
def test_any_other_is_refused(cells):
    with pytest.raises(InputError, match="write it as"):
        read_dates(cells)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("PatientID,date,psa\n17,2021-02-01,5.5\n17,2020-02-01,4.5\n", {"p1/first": 4.5, "p1/second": 5.5}),
        ("case,psa,PSA date\np1,4.5,2020-02-01\np1,5.5,2021-02-01\n", {"p1/first": 4.5, "p1/second": 5.5}),
        ("PatientID,date,psa\n17,2020-08-01,4.5\n", {"p1/first": 4.5}),
        ("PatientID,date,psa\n17,2018-01-01,3.5\n17,2021-03-02,<0.1\n", {"p1/second": None}),
        ("PatientID,date,psa\n18,2020-06-11,9.5\n18,2020-05-22,4.5\n18,2020-01-01,3.5\n", {"p2": 4.5}),
        ("case,date,psa\np3,some day,4.5\np1/first,,3.5\n", {"p3": 4.5, "p1/first": 3.5}),
    ],
    ids=["by ID", "by folder", "one for two", "too far", "nearest", "dates not needed"],
)
def test_each_study_gets_the_psa_nearest_its_date(tmp_path, text, expected):
    assert values(tmp_path, text) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("case,date,psa\np3,2020-01-01,4.5\np3,2021-01-01,5.5\n", "no date"),
        ("PatientID,date,psa\n17,2020-01-01,4.5\n17,2020-01-01,5.5\n", "second, different"),
        ("PatientID,date of birth,psa\n17,1950-01-01,4.5\n17,1951-01-01,5.5\n", "second, different"),
        ("PatientID,date,psa\n17,1/2/2020,4.5\n17,1/2/2021,5.5\n", "day or the month"),
        ("case,psa\np1,4.5\n", "fits both"),
    ],
)
def test_a_list_that_leaves_the_study_open_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        values(tmp_path, text)
