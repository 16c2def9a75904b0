import bz2

import numpy as np
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.imaging.reading import read_scan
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
        {"encoding": "ascii", "data": " ".join(map(str, VALUES.ravel())).encode()},
        {"byte_skip": -1, "data": b"junk" + RAW},
        {"line_skip": 1, "byte_skip": 3, "data": b"a line\nabc" + RAW},
        {"space": None, "space_directions": None, "space_origin": None, "spacings": "1.5 2 3"},
    ],
)
def test_variants_are_read_as_itk_reads_them(variant, tmp_path):
    path = nrrd(tmp_path, **variant)
    scan = read_scan(path)
    assert_same(scan.image, sitk.ReadImage(str(path)))
    assert [flag.code for flag in scan.flags] == ["no_orientation"] * ("spacings" in variant)


def test_bzip2_and_centimetres_give_the_plain_image(tmp_path):
    plain = read_scan(nrrd(tmp_path)).image
    assert_same(read_scan(nrrd(tmp_path, bz2.compress(RAW), encoding="bz2")).image, plain)
    small = {"space_directions": "(.12,.09,0) (-.12,.16,0) (0,0,.3)", "space_origin": "(.4,-.5,.6)"}
    assert_same(read_scan(nrrd(tmp_path, space_units='"cm" "cm" "cm"', **small)).image, plain)


def test_las_space_follows_the_format_and_not_itk(tmp_path):
    plain = read_scan(nrrd(tmp_path)).image
    flipped = {"space_directions": "(1.2,-0.9,0) (-1.2,-1.6,0) (0,0,3)", "space_origin": "(4,5,6)"}
    scan = read_scan(nrrd(tmp_path, space="LAS", **flipped))
    assert_same(scan.image, plain)
    assert "LAS" in scan.notes[0]


def test_a_list_axis_may_come_last(tmp_path):
    directions = "(1.2,0.9,0) (-1.2,1.6,0) (0,0,3) none"
    path = nrrd(tmp_path, bytes(len(RAW)) + RAW, dimension=4, sizes="16 14 9 2", space_directions=directions)
    np.testing.assert_array_equal(voxels(read_scan(path, frame=1).image), VALUES)


def test_gantry_shear_is_refused(tmp_path):
    with pytest.raises(InputError, match="sheared"):
        read_scan(nrrd(tmp_path, space_directions="(1.5,0,0) (0,2,0) (0,1,3)"))
