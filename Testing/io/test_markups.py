import json

import numpy as np
import pytest

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.markups import read_points


@pytest.mark.parametrize(("system", "sign"), [("LPS", 1), ("1", 1), ("RAS", -1), ("0", -1), (None, -1)])
def test_the_older_table_of_points_is_read_in_its_own_coordinates(system, sign, tmp_path):
    lines = ["# Markups fiducial file version = 4.11", *([f"# CoordinateSystem = {system}"] if system else [])]
    lines += [
        '1,2,39.5,-15,0,0,0,1,1,1,0,"F, 1",,',
        "2,0,0,0,0,0,0,1,1,1,0,F-2,,,0,0",
        "3,4,5,6,0,0,0,1,1,1,0,F-3,,,2,0",
    ]
    (tmp_path / "a.FCSV").write_text("\r\n".join(lines))
    np.testing.assert_array_equal(
        read_points(tmp_path / "a.FCSV"), np.array([[2, 39.5, -15], [4, 5, 6]]) * (sign, sign, 1)
    )


@pytest.mark.parametrize("text", ["name,x,y,z", "1,2,3", "# CoordinateSystem = 2\n1,2,3,4"])
def test_a_table_that_is_not_of_points_in_the_patient_is_refused(text, tmp_path):
    (tmp_path / "a.fcsv").write_text(text)
    with pytest.raises(InputError, match="not a Slicer markups file"):
        read_points(tmp_path / "a.fcsv")


def test_a_points_status_counts_in_any_case(tmp_path):
    points = [{"position": [n, 0, 0], "positionStatus": status} for n, status in enumerate(["Defined", "Undefined"], 1)]
    (tmp_path / "a.mrk.json").write_text(json.dumps({"markups": [{"type": "Fiducial", "controlPoints": points}]}))
    assert read_points(tmp_path / "a.mrk.json").tolist() == [[1, 0, 0]]
