import itertools
import locale
import os
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.reading import read_image, read_scan, stem
from ProstateSegmentationLib.io.writing import write_image
from Testing.dicom_series import write_series
from Testing.images import assert_same, assert_same_anatomy, assert_same_grid, placed, saved, small_scan, voxels
from Testing.real_scans import DATA, needs_real_scans

ORDERS = ["".join(order) for axes in itertools.permutations(["LR", "PA", "SI"]) for order in itertools.product(*axes)]
FORMATS = [".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"]


@pytest.mark.parametrize("kind", [".nii.gz", ".nrrd", ".mha", "DICOM"])
def test_all_48_voxel_orders_give_the_same_anatomy_on_their_own_grid(kind, tmp_path):
    scan = small_scan()[:3, :4, :7]
    assert len(set(ORDERS)) == 48
    for order in ORDERS:
        turned = sitk.DICOMOrient(scan, order)
        if kind == "DICOM":
            files = write_series(turned, tmp_path / order)
            ours = read_scan(tmp_path / order)
            assert list(ours.dicom_files) in (files, files[::-1])
            theirs = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path / order)))
        else:
            path = saved(turned, tmp_path / (order + kind))
            ours, theirs = read_scan(path), sitk.ReadImage(str(path))
        assert_same(ours.image, theirs)
        assert_same_anatomy(ours.image, scan)
        # Only DICOM says in which plane the slices were taken.
        assert [flag.code for flag in ours.flags] == ["not_axial"] * (kind == "DICOM" and order[2] not in "SI")


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("kind", FORMATS)
def test_every_voxel_type_is_read_as_float32(kind, compress, tmp_path):
    for dtype in ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]:
        image = read_scan(saved(small_scan(dtype=dtype), tmp_path / ("scan" + kind), compress)).image
        assert image.GetPixelID() == sitk.sitkFloat32
        assert_same(image, small_scan())


@pytest.mark.parametrize("kind", [".nii.gz", ".nrrd", ".mha"])
def test_case_spaces_and_other_scripts_in_a_path_change_nothing(kind, tmp_path):
    folder = tmp_path / "Пациент 前立腺 é"
    folder.mkdir()
    for name in ("a scan" + kind.upper(), "صورة" + kind.title()):
        assert_same(
            read_scan(saved(small_scan(), tmp_path / ("plain" + kind)).rename(folder / name)).image, small_scan()
        )


def test_a_decimal_comma_locale_changes_nothing(tmp_path):
    paths = [saved(small_scan(), tmp_path / ("scan" + kind)) for kind in FORMATS]
    write_series(small_scan(), tmp_path / "dicom")
    before = locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, "de_DE.UTF-8")
    except locale.Error:
        pytest.skip("the locale de_DE.UTF-8 is not installed")
    try:
        images = [read_scan(path).image for path in (*paths, tmp_path / "dicom")]
        written = [tmp_path / ("written" + kind) for kind in (".nrrd", ".mha")]
        for path in written:
            write_image(small_scan(), path)
        assert locale.localeconv()["decimal_point"] == ","
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)
    for image in (*images, *map(sitk.ReadImage, written)):
        assert_same(image, small_scan())


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.integers(-60, 60), st.floats(-1e11, 1e11))
def test_contrast_survives_any_scale_and_offset(exponent, offset):
    plain = voxels(small_scan()).astype(float)
    read = voxels(read_scan(placed((plain + offset) * 10.0**exponent)).image)
    assert np.isfinite(np.square(read).sum())
    np.testing.assert_allclose((read - read.min()) / np.ptp(read), plain / plain.max(), atol=1e-4)


def test_one_absurd_voxel_does_not_flatten_the_rest():
    values = voxels(small_scan()).astype(float)
    values[0, 0, 0] = -1e300
    read = voxels(read_scan(placed(values)).image)
    assert np.isfinite(read).all()
    np.testing.assert_array_equal(read.ravel()[1:], values.ravel()[1:])


@pytest.mark.parametrize("kind", [".nii.gz", ".nrrd", ".mha"])
def test_a_few_undefined_voxels_take_their_neighbours_values(kind, tmp_path):
    ramp = 500 + np.indices((9, 14, 16)).sum(0, dtype=np.float32)
    holed = ramp.copy()
    holed[4, 5, 6], holed[2, 9, 3], holed[6, 2, 11] = np.nan, np.inf, -np.inf
    scan = read_scan(saved(placed(holed), tmp_path / ("scan" + kind)))
    np.testing.assert_allclose(voxels(scan.image), ramp, atol=1e-2)
    assert "(3)" in scan.notes[0]
    assert scan.flags == ()


def test_many_undefined_voxels_raise_a_flag():
    values = voxels(small_scan(dtype="f4"))
    values[:3] = np.nan
    scan = read_scan(placed(values))
    assert np.isfinite(voxels(scan.image)).all()
    assert [flag.code for flag in scan.flags] == ["undefined_voxels"]


@pytest.mark.parametrize("kind", [".nii.gz", ".nrrd", ".mha", None])
@pytest.mark.parametrize("join", [sitk.JoinSeries, sitk.Compose])
def test_several_volumes_are_listed_and_chosen_by_frame(join, kind, tmp_path):
    def source(volumes):
        return saved(join(volumes), tmp_path / ("scan" + kind)) if kind else join(volumes)

    one = read_scan(source([small_scan()]))
    assert_same(one.image, small_scan())
    assert one.flags == ()
    two = source([small_scan(), small_scan(1) + 1000])
    with pytest.raises(InputError, match=r"2 volumes \(0: values 0 to 119, 1: values 1000 to 1119\).*T2's frame"):
        read_scan(two)
    assert_same(read_scan(two, frame=1).image, small_scan(1) + 1000)
    for frame in (-1, 2):
        with pytest.raises(InputError, match="from 0 to 1"):
            read_scan(two, frame=frame)
    with pytest.raises(InputError, match="2 volumes"):
        read_image(two)


def test_a_grey_scan_saved_in_colour_is_one_volume(tmp_path):
    grey = small_scan(dtype="u1")
    assert_same(read_scan(saved(sitk.Compose([grey] * 3), tmp_path / "rgb.nii")).image, grey)


def spaced(spacing):
    image = small_scan()
    image.SetSpacing(spacing)
    return image


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (small_scan() * 0 + 7, "blank"),
        (placed(np.full((9, 14, 16), np.nan)), "blank"),
        (placed(voxels(small_scan()) % 3), "mask"),
        (sitk.Cast(small_scan() > 60, sitk.sitkFloat32) * 255, "mask"),
        (small_scan()[:, :, 0], "2D"),
        (small_scan()[:, :, :1], "2D"),
        (small_scan()[:, :1, :], "2D"),
        (spaced((0.0015, 0.002, 0.003)), "units"),
        (spaced((1500, 2000, 3000)), "units"),
        (small_scan(dtype="c8"), "complex"),
        (small_scan(direction=(1, 0, 0, 0, 1, 0.26, 0, 0, 0.966)), r"sheared grid \(15"),
        (small_scan(direction=(2, 0, 0, 0, 1, 0, 0, 0, 1)), "unit length"),
        (sitk.Image(), "no voxels"),
        (voxels(small_scan()), "SimpleITK image"),
    ],
)
def test_what_is_no_scan_is_refused_by_its_cause(image, cause):
    with pytest.raises(InputError, match=cause):
        read_scan(image)


def test_a_scan_that_is_mostly_padding_is_not_taken_for_a_mask():
    values = np.zeros((60, 100, 100), np.int16)
    values[1, 1:4, 1:] = np.arange(99)
    assert voxels(read_scan(placed(values)).image).max() == 98


def test_paths_that_lead_to_no_image_are_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("not an image " * 20)
    for path, cause in [("", "no file"), (tmp_path / "x.nii", "no file"), (tmp_path / "notes.txt", "known format")]:
        with pytest.raises(InputError, match=cause):
            read_scan(path)
    with pytest.raises(InputError, match="no DICOM images"):
        read_scan(tmp_path)
    with pytest.raises(InputError, match="no series to choose"):
        read_scan(small_scan(), series="1.2.3")


def test_no_header_text_reaches_the_image_and_the_input_is_untouched(tmp_path):
    image = small_scan(dtype="f4")
    image.SetMetaData("PatientName", "Doe^John")
    image[3, 3, 3] = float("nan")
    write_series(small_scan(), tmp_path / "dicom")
    for source in (image, saved(image, tmp_path / "scan.nrrd"), tmp_path / "dicom"):
        assert read_scan(source).image.GetMetaDataKeys() == read_image(source).GetMetaDataKeys() == ()
    assert image.GetMetaData("PatientName") == "Doe^John"
    assert np.isnan(image[3, 3, 3])


@pytest.mark.parametrize("kind", [".nii", ".mha"])
def test_spacing_and_origin_are_itks_to_the_last_digit(kind, tmp_path):
    path = saved(spaced((1.7, 1.3, 3.6)), tmp_path / ("scan" + kind))
    theirs = sitk.ReadImage(str(path))
    for ours in (read_scan(path).image, read_scan(theirs).image):
        assert (ours.GetSpacing(), ours.GetOrigin()) == (theirs.GetSpacing(), theirs.GetOrigin())


def test_a_scan_passes_through():
    scan = read_scan(small_scan())
    assert read_scan(scan) is scan
    assert read_image(scan) is scan.image


@pytest.mark.parametrize("kind", [".nii.gz", ".nrrd", ".mha"])
def test_a_2d_image_keeps_its_type_and_geometry(kind, tmp_path):
    flat = small_scan(direction=(0.8, -0.6, 0, 0.6, 0.8, 0, 0, 0, 1))[:, :, 2]
    read = read_image(saved(flat, tmp_path / ("flat" + kind)))
    assert_same(read, flat)
    assert read.GetPixelID() == sitk.sitkInt16


def test_stem_drops_the_whole_suffix_only():
    names = ["a.b.NII.GZ", "a.b.seg.nrrd", "a.b.png", "a.b"]
    assert {stem(name) for name in names} == {"a.b"}


def test_pydicom_is_imported_for_dicom_only_and_nothing_is_printed(tmp_path):
    write_series(small_scan(), tmp_path)
    code = (
        "import sys; from ProstateSegmentationLib.io.reading import read_scan\n"
        "for path in sys.argv[1:]: read_scan(path); print('pydicom' in sys.modules)"
    )
    command = [sys.executable, "-c", code, saved(small_scan(), tmp_path / "scan.nii.gz"), tmp_path]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (done.stdout.split(), done.stderr) == (["False", "True"], "")


@needs_real_scans
def test_a_real_series_equals_its_nifti_copy_and_itks_reading():
    folder = DATA / "dicom" / "radboud34"
    ours = read_scan(folder)
    assert_same(ours.image, sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))))
    copy = read_scan(DATA / "radboud" / "images" / "radboud34.nii.gz")
    assert_same_grid(ours.image, copy.image, 1e-3)
    np.testing.assert_array_equal(voxels(ours.image), voxels(copy.image))
    assert ours.flags == copy.flags == ()
