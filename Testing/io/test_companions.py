import numpy as np
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.io.companions import aligned_companions, aligned_high_b, find_companions
from ProstateSegmentationLib.io.reading import read_scan
from ProstateSegmentationLib.registration.series import moved
from Testing.dicom_series import write_series
from Testing.images import assert_same_anatomy, small_scan
from Testing.real_scans import DATA, needs_real_scans


def numbers(scan):
    return {plane: companion.dicom.series.number for plane, companion in find_companions(scan).items()}


def test_only_a_sound_t2_of_the_same_place_and_frame_of_reference_is_a_companion(tmp_path):
    sagittal = sitk.DICOMOrient(small_scan(1), "PIR")
    spine = sitk.Image(sagittal)
    spine.SetOrigin((0, 0, 400))
    write_series(small_scan(), tmp_path)
    assert numbers(read_scan(tmp_path)) == numbers(read_scan(small_scan())) == {}
    write_series(sagittal, tmp_path, SeriesNumber=2)
    write_series(sagittal, tmp_path, SeriesNumber=3, EchoTime=9)
    write_series(sagittal, tmp_path, SeriesNumber=4, FrameOfReferenceUID="1.9")
    write_series(spine, tmp_path, SeriesNumber=5)
    write_series(sagittal, tmp_path, SeriesNumber=6)[5].unlink()
    write_series(sitk.DICOMOrient(small_scan(), "LIP"), tmp_path, SeriesNumber=7, SeriesDescription="localizer")
    scan = read_scan(tmp_path)
    assert numbers(scan) == {"sagittal": 2}
    assert_same_anatomy(find_companions(scan)["sagittal"].image, small_scan(1))


def test_a_companion_is_moved_onto_the_scan_or_warned_of(phantom, tmp_path):
    write_series(phantom.image, tmp_path)
    for number, order, factors, shift_mm in ((2, "PIR", (4, 1, 1), (0, 5, -4)), (3, "LIP", (1, 4, 1), (45, 0, 0))):
        other = sitk.DICOMOrient(sitk.BinShrink(phantom.image, factors), order)
        write_series(moved(other, shift_mm), tmp_path, SeriesNumber=number)
    sagittal, coronal = aligned_companions(read_scan(tmp_path), phantom.gland).values()
    np.testing.assert_allclose(
        np.subtract(sagittal.image.GetOrigin(), sagittal.scan.image.GetOrigin()), (0, -5, 4), atol=0.4
    )
    assert sagittal.warning is None and "forward" in sagittal.note
    assert coronal.warning.code == "moved" and coronal.image.GetOrigin() == coronal.scan.image.GetOrigin()


@pytest.mark.parametrize(
    ("series", "chosen"),
    [
        ([{"DiffusionBValue": 50}], None),
        ([{"DiffusionBValue": 1400}, {"DiffusionBValue": 800}], 2),
        ([{"SequenceName": "*ep_b800t"}, {"SequenceName": "*ep_b50_800", "SeriesDescription": "diff_CALC_BVAL"}], 3),
        ([{"SeriesDescription": "DWI b2000"}, {"SeriesDescription": "ADC b3000"}], 2),
    ],
)
def test_the_high_b_series_is_the_one_with_the_highest_b_value(series, chosen, tmp_path):
    write_series(small_scan(), tmp_path)
    for number, tags in enumerate(series, 2):
        write_series(small_scan(1), tmp_path, SeriesNumber=number, ScanningSequence="EP", **tags)
    scan = read_scan(tmp_path)
    found = aligned_high_b(scan, scan.image > -1e9)
    assert (found and found.scan.dicom.series.number) == chosen


@needs_real_scans
def test_a_real_study_has_both_planes():
    assert numbers(read_scan(DATA / "dicom" / "study")) == {"sagittal": 4, "coronal": 5}
