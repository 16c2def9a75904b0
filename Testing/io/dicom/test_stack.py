import shutil

import numpy as np
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.reading import read_scan
from Testing.dicom_series import rewrite, write_enhanced, write_series
from Testing.images import assert_same, assert_same_grid, small_scan, voxels

UID = {"SeriesInstanceUID": "1.2.3"}
AXIAL = (1, 0, 0, 0, 1, 0, 0, 0, 1)


def test_names_numbers_and_duplicates_do_not_change_the_order(tmp_path):
    files = write_series(small_scan(), tmp_path, InstanceNumber=lambda index: index * 4 % 9, **UID)
    assert read_scan(tmp_path).dicom_files == tuple(files)
    shutil.copy(files[3], tmp_path / "copy")
    (tmp_path / "cut copy").write_bytes(files[4].read_bytes()[:-100])
    write_series(small_scan(), tmp_path / "sent again", **UID)
    scan = read_scan(tmp_path)
    assert_same(scan.image, small_scan())
    assert len(scan.dicom_files) == 9


def test_a_list_of_files_is_read_in_any_order_and_without_its_neighbours(tmp_path):
    others = write_series(small_scan(1), tmp_path, SeriesNumber=9, EchoTime=8)
    files = write_series(small_scan(), tmp_path)
    assert_same(read_scan([str(path) for path in files[:1:-1]]).image, small_scan()[:, :, 2:])
    assert read_scan(others + files).dicom_files == tuple(files)
    files[-1].unlink()
    with pytest.raises(InputError, match="no file"):
        read_scan(files)


def test_one_file_stands_for_its_series(tmp_path):
    write_series(small_scan(), tmp_path, SeriesNumber=9)
    files = write_series(small_scan(1), tmp_path)
    assert_same(read_scan(files[4]).image, small_scan(1))
    (tmp_path / "alone").mkdir()
    with pytest.raises(InputError, match="2D"):
        read_scan(shutil.copy(files[4], tmp_path / "alone"))


@pytest.mark.parametrize("lost", [[1], [4], [3, 4, 5], [1, 3, 5]])
def test_missing_slices_are_refused_naming_the_gap(lost, tmp_path):
    files = write_series(small_scan(), tmp_path)
    for index in lost:
        files[index].unlink()
    with pytest.raises(InputError, match=r"missing slices: there is a gap of (6|12)\.0 mm, not 3\.0 mm") as refusal:
        read_scan(tmp_path)
    assert any(files[index - 1].name in str(refusal.value) for index in lost)


def test_the_loss_of_every_second_slice_shows_in_the_stated_spacing(tmp_path):
    for path in write_series(small_scan(), tmp_path, SpacingBetweenSlices=3)[1::2]:
        path.unlink()
    with pytest.raises(InputError, match="missing slices"):
        read_scan(tmp_path)


@pytest.mark.parametrize(
    ("position", "cause"),
    [
        (lambda index: [0, index, 3 * index], r"sheared grid \(18"),
        (lambda index: [0, 0, 3 * index + (index > 4)], "unevenly spaced"),
        (lambda index: [2 * (index == 4), 0, 3 * index], "unevenly spaced"),
        (None, "where its slices lie"),
    ],
)
def test_slices_that_make_no_regular_grid_are_refused(position, cause, tmp_path):
    write_series(small_scan(direction=AXIAL), tmp_path, ImagePositionPatient=position)
    with pytest.raises(InputError, match=cause):
        read_scan(tmp_path)


def test_coarsely_rounded_geometry_is_accepted(tmp_path):
    def round_off(dataset):
        dataset.ImagePositionPatient = [f"{value:.1f}" for value in dataset.ImagePositionPatient]
        dataset.ImageOrientationPatient = [f"{value:.3f}" for value in dataset.ImageOrientationPatient]

    rewrite(write_series(small_scan(), tmp_path), round_off)
    assert_same_grid(read_scan(tmp_path).image, small_scan(), 0.06)


def test_two_echoes_in_one_series_are_named_and_chosen_by_frame(tmp_path):
    write_series(small_scan(), tmp_path, **UID)
    write_series(small_scan(1), tmp_path, EchoTime=12, **UID)
    with pytest.raises(InputError, match=r"mixes 2 contrasts.*0: .*echo time 12 ms.*1: .*echo time 100 ms.*T2's frame"):
        read_scan(tmp_path)
    t2 = read_scan(tmp_path, frame=1)
    assert_same(t2.image, small_scan())
    assert t2.flags == ()
    assert read_scan(tmp_path, frame=0).flags[0].code == "other_contrast"
    with pytest.raises(InputError, match="no frame 2"):
        read_scan(tmp_path, frame=2)


def test_two_volumes_with_the_same_tags_are_not_taken_for_copies(tmp_path):
    write_series(small_scan(), tmp_path, **UID)
    write_series(small_scan(1), tmp_path, InstanceNumber=lambda index: 10 + index, **UID)
    with pytest.raises(InputError, match="mixes 2"):
        read_scan(tmp_path)
    assert_same(read_scan(tmp_path, frame=1).image, small_scan(1))


@pytest.mark.parametrize(
    "tags",
    [
        {"EchoTime": lambda index: 100 if index % 2 else 12},
        {"ImageType": lambda index: ["DERIVED", "PRIMARY", "ADC"] if index > 3 else ["ORIGINAL", "PRIMARY", "M"]},
    ],
)
def test_contrasts_that_share_one_stack_are_refused_whatever_the_frame(tags, tmp_path):
    write_series(small_scan()[:, :, :8], tmp_path, **tags)
    for frame in (None, 0):
        with pytest.raises(InputError, match="mix of contrasts"):
            read_scan(tmp_path, frame=frame)


def test_a_planning_picture_is_left_out_but_a_second_stack_is_refused(tmp_path):
    sagittal = sitk.DICOMOrient(small_scan(), "PIR")
    write_series(small_scan(), tmp_path, **UID)
    write_series(sagittal[:, :, :1], tmp_path, **UID)
    assert_same(read_scan(tmp_path).image, small_scan())
    write_series(sagittal[:, :, 1:5], tmp_path, **UID)
    with pytest.raises(InputError, match="different orientations"):
        read_scan(tmp_path)


def test_an_enhanced_file_is_read_by_its_functional_groups(tmp_path):
    scan = small_scan(dtype="f4") * 0.37 - 5
    path = write_enhanced([scan], tmp_path / "IM1")
    for source in (path, tmp_path):
        read = read_scan(source)
        assert_same_grid(read.image, scan)
        np.testing.assert_allclose(voxels(read.image), voxels(scan), atol=1e-3)
        assert read.dicom_files == (path,)
    write_enhanced([small_scan(), small_scan(1)], path, (20, 110))
    with pytest.raises(InputError, match="mixes 2"):
        read_scan(path)
    assert_same(read_scan(path, frame=1).image, small_scan(1))
