import numpy as np
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.reading import read_scan
from Testing.images import assert_same, small_scan, voxels

VALUES = voxels(small_scan())
RAW = VALUES.astype("<i2").tobytes()


def nrrd(folder, data=RAW, **fields):
    header = {
        "type": "signed short int",
        "dimension": 3,
        "space": "left-posterior-superior",
        "sizes": "16 14 9",
        "space_directions": "(1.2,0.9,0) (-1.2,1.6,0) (0,0,3)",
        "space_origin": "(4,-5,6)",
        "endian": "little",
        "encoding": "raw",
    } | fields
    lines = [f"{key.replace('_', ' ')}: {value}" for key, value in header.items() if value is not None]
    path = folder / "scan.nrrd"
    path.write_bytes("\n".join(["NRRD0005", "# sizes: 1", *lines, "note:=a: b", "", ""]).encode() + data)
    return path


@pytest.mark.parametrize(
    "variant",
    [
        {"space": "right-anterior-superior"},
        {"endian": "big", "data": VALUES.astype(">i2").tobytes()},
        {"byte_skip": 3, "data": b"abc" + RAW},
        {"space_units": '"mm" "mm" "mm"'},
        {"space": None, "space_directions": None, "space_origin": None, "spacings": "1.5 2 3"},
    ],
)
def test_variants_are_read_as_itk_reads_them(variant, tmp_path):
    path = nrrd(tmp_path, **variant)
    scan = read_scan(path)
    assert_same(scan.image, sitk.ReadImage(str(path)))
    assert [flag.code for flag in scan.flags] == ["no_orientation"] * ("spacings" in variant)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("space", "LAS"),
        ("space_units", '"cm" "cm" "cm"'),
        ("encoding", "bz2"),
        ("encoding", "ascii"),
        ("byte_skip", -1),
    ],
)
def test_unsupported_settings_are_refused_by_name(key, value, tmp_path):
    with pytest.raises(InputError, match=f"unsupported setting '{key.replace('_', ' ')}: {value}'"):
        read_scan(nrrd(tmp_path, **{key: value}))


def test_a_list_axis_may_come_last(tmp_path):
    directions = "(1.2,0.9,0) (-1.2,1.6,0) (0,0,3) none"
    path = nrrd(
        tmp_path,
        bytes(len(RAW)) + RAW,
        dimension=4,
        sizes="16 14 9 2",
        space_directions=directions,
        kinds="domain domain domain list",
    )
    np.testing.assert_array_equal(voxels(read_scan(path, frame=1).image), VALUES)


def test_gantry_shear_is_refused(tmp_path):
    with pytest.raises(InputError, match="sheared"):
        read_scan(nrrd(tmp_path, space_directions="(1.5,0,0) (0,2,0) (0,1,3)"))
