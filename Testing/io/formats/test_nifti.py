import gzip
import itertools
import struct

import numpy as np
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.formats import data_file, header_file, read_file
from ProstateSegmentationLib.io.reading import read_scan
from ProstateSegmentationLib.io.stored import from_image
from Testing.images import assert_same, assert_same_grid, saved, small_scan, voxels

SROW, CODES, SCALING, UNITS, PIXDIM = 280, 252, 112, 123, 80


@pytest.fixture
def edited(tmp_path):
    """Writes the small scan with its forms' codes set, its sform changed by a function, and raw bytes put in."""
    path = saved(small_scan(), tmp_path / "scan.nii")
    original = path.read_bytes()

    def write(codes=(1, 1), sform=lambda rows: rows, raw=()):
        content = bytearray(original)
        rows = sform(np.frombuffer(original, "<f4", 12, SROW).reshape(3, 4))
        for offset, data in [(CODES, struct.pack("<2h", *codes)), (SROW, rows.astype("<f4").tobytes()), *raw]:
            content[offset : offset + len(data)] = data
        path.write_bytes(content)
        return path

    return write


def skewed(amount):
    return lambda rows: rows @ (np.eye(4) + amount * np.outer([1, 0, 0, 0], [0, 1, 0, 0]))


def shifted(rows):
    return rows + np.array([0, 0, 0, 5])


def mirrored(rows):
    return rows * [-1, 1, 1, 1]


@pytest.mark.parametrize("change", [skewed(0), shifted, mirrored, lambda rows: rows * 1.2])
def test_the_choice_between_qform_and_sform_is_itks(change, edited, capfd):
    for codes in itertools.product((0, 1, 2), (0, 1, 2, 4)):
        path = edited(codes, change)
        ours = read_scan(path).image
        assert capfd.readouterr() == ("", "")
        assert_same(ours, sitk.ReadImage(str(path)))
        capfd.readouterr()


def test_forms_that_disagree_or_are_absent_do_not_pass_unremarked(edited):
    assert [flag.code for flag in read_scan(edited((1, 2), mirrored)).flags] == ["conflicting_geometry"]
    assert [flag.code for flag in read_scan(edited((0, 1), lambda rows: rows * 2)).flags] == ["conflicting_geometry"]
    assert [flag.code for flag in read_scan(edited((0, 0))).flags] == ["no_orientation"]
    moved = read_scan(edited((1, 2), shifted))
    assert moved.flags == ()
    assert "qform and sform" in moved.notes[0]


def test_slightly_skewed_cosines_that_itk_refuses_are_squared(edited, capfd):
    path = edited((0, 2), skewed(0.004))
    scan = read_scan(path)
    assert capfd.readouterr() == ("", "")
    with pytest.raises(RuntimeError, match="orthonormal"):
        sitk.ReadImage(str(path))
    assert_same_grid(scan.image, small_scan(), 0.002)
    direction = np.reshape(scan.image.GetDirection(), (3, 3))
    np.testing.assert_allclose(direction.T @ direction, np.eye(3), atol=1e-6)
    np.testing.assert_array_equal(voxels(scan.image), voxels(small_scan()))
    assert scan.flags == ()


@pytest.mark.parametrize("codes", [(0, 1), (0, 2), (1, 1), (1, 2)])
def test_real_shear_is_refused_by_name_even_beside_a_qform(codes, edited):
    with pytest.raises(InputError, match="sheared"):
        read_scan(edited(codes, skewed(0.2)))


def test_a_sheared_map_to_a_template_is_ignored(edited):
    assert_same(read_scan(edited((1, 4), skewed(0.2))).image, small_scan())


def test_metres_become_millimetres(edited):
    metres = [(UNITS, b"\x01"), (PIXDIM, struct.pack("<3f", 0.0015, 0.002, 0.003))]
    assert_same(read_scan(edited((0, 1), lambda rows: rows / 1000, metres)).image, small_scan())


@pytest.mark.parametrize("codes", [(0, 1), (1, 0)])
def test_a_voxel_size_of_zero_is_refused(codes, edited):
    with pytest.raises(InputError, match="no valid voxel size"):
        read_scan(edited(codes, raw=[(PIXDIM, bytes(12))]))


@pytest.mark.parametrize(
    ("slope", "intercept", "expected"), [(2.5, -40, (2.5, -40)), (0, 0, (1, 0)), (np.nan, np.nan, (1, 0))]
)
def test_scaling_is_applied_where_it_is_set(slope, intercept, expected, edited):
    scan = read_scan(edited(raw=[(SCALING, struct.pack("<2f", slope, intercept))]))
    np.testing.assert_array_equal(voxels(scan.image), voxels(small_scan()) * expected[0] + expected[1])


def test_compression_is_judged_by_content(edited):
    path = edited()
    assert_same(read_scan(path.rename(path.with_suffix(".nii.gz"))).image, small_scan())
    path.write_bytes(gzip.compress(edited().read_bytes()))
    assert_same(read_scan(path).image, small_scan())


def test_a_file_of_the_same_stem_is_not_read_in_its_place(tmp_path):
    saved(small_scan(1, direction=np.eye(3).ravel()), tmp_path / "scan.nii")
    assert_same(read_scan(saved(small_scan(), tmp_path / "scan.nii.gz")).image, small_scan())


def test_a_big_endian_file_keeps_its_nan_and_has_its_sform_squared(tmp_path):
    values = voxels(small_scan(dtype="f4"))
    values[1, 2, 3] = np.nan
    content = saved(small_scan(dtype="f4"), tmp_path / "scan.nii").read_bytes()
    layout = "i10s18sihcB8h3f4h8f3fh2B4f2i80s24s2h18f16s4s4s"
    header = bytearray(struct.pack(">" + layout, *struct.unpack_from("<" + layout, content)))
    struct.pack_into(">2h", header, CODES, 0, 1)
    struct.pack_into(">12f", header, SROW, *skewed(0.004)(np.frombuffer(content, "<f4", 12, SROW).reshape(3, 4)).flat)
    (tmp_path / "scan.nii").write_bytes(header + values.astype(">f4").tobytes())
    scan = read_scan(tmp_path / "scan.nii")
    assert_same_grid(scan.image, small_scan(), 0.002)
    assert np.argwhere(voxels(scan.image) != values).tolist() == [[1, 2, 3]]
    assert "(1)" in scan.notes[0]


def test_nifti_2_is_refused_by_name(edited):
    with pytest.raises(InputError, match="NIfTI-2"):
        read_scan(edited(raw=[(0, struct.pack("<i4s", 540, b"n+2"))]))


def assert_read_as_by_itk(path):
    image = sitk.ReadImage(str(path))
    ours, theirs = read_file(path), from_image(image)
    for part in ("voxels", "steps_mm", "origin_mm", "spacing_mm"):
        np.testing.assert_array_equal(getattr(ours, part), getattr(theirs, part), strict=True)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"])
@pytest.mark.parametrize("scaling", [(1, 0), (0.123, -7.7), (-3, 0), (0, 5)])
def test_every_voxel_type_is_read_and_scaled_as_by_itk(dtype, scaling, tmp_path):
    path = saved(small_scan(dtype=dtype), tmp_path / "scan.nii")
    content = bytearray(path.read_bytes())
    struct.pack_into("<2f", content, SCALING, *scaling)
    path.write_bytes(content)
    assert_read_as_by_itk(path)


@pytest.mark.parametrize(
    "image",
    [
        small_scan()[:, :, 0],
        small_scan()[:, :, :1],
        small_scan(dtype="c8"),
        sitk.JoinSeries([small_scan()]),
        sitk.JoinSeries([small_scan(), small_scan(1)]),
        sitk.Compose([small_scan(), small_scan(1)]),
        sitk.Compose([small_scan(seed, "u1")[:, :, 0] for seed in range(3)]),
    ],
    ids=["2D", "one slice", "complex", "one frame", "frames", "vectors", "2D vectors"],
)
def test_every_shape_is_read_as_by_itk(image, tmp_path):
    assert_read_as_by_itk(saved(image, tmp_path / "scan.nii.gz"))


def test_colour_channels_become_frames(edited):
    colours = np.random.default_rng(0).integers(0, 255, (*voxels(small_scan()).shape, 3), np.uint8)
    assert_read_as_by_itk(edited(raw=[(70, struct.pack("<2h", 128, 24)), (352, colours.tobytes())]))


def test_forms_that_agree_pass_unremarked_at_any_rotation_and_handedness(tmp_path):
    for angles in np.random.default_rng(0).uniform(-np.pi, np.pi, (10, 3)):
        rotation = np.reshape(sitk.Euler3DTransform((0, 0, 0), *angles).GetMatrix(), (3, 3))
        for direction in (rotation, -rotation):
            stored = read_file(saved(small_scan(direction=direction.ravel()), tmp_path / "scan.nii"))
            assert stored.notes == stored.flags == ()


@pytest.mark.parametrize("ending", ["", ".gz"])
def test_a_nifti_pair_is_read_and_checked(ending, tmp_path):
    data = saved(small_scan(), tmp_path / f"scan.img{ending}")
    header = header_file(data)
    assert (header.name, data_file(header)) == (f"scan.hdr{ending}", data)
    assert_same(read_scan(header).image, small_scan())
    data.write_bytes(data.read_bytes()[:-2])
    with pytest.raises(InputError, match="truncated"):
        read_scan(header)
    data.unlink()
    with pytest.raises(InputError, match="missing"):
        read_scan(header)


def test_an_img_without_a_header_is_left_to_other_readers(tmp_path):
    assert header_file(tmp_path / "IM0001.IMG") == tmp_path / "IM0001.IMG"


def test_an_analyze_pair_is_named_for_what_it_is(tmp_path):
    path = saved(small_scan(), tmp_path / "scan.hdr")
    path.write_bytes(path.read_bytes()[:CODES].ljust(348, b"\0"))
    with pytest.raises(InputError, match=r"Analyze 7\.5 pair"):
        read_scan(path)
