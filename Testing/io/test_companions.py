import SimpleITK as sitk

from ProstateSegmentationLib.io.companions import find_companions
from ProstateSegmentationLib.io.reading import read_scan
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


@needs_real_scans
def test_a_real_study_has_both_planes():
    assert numbers(read_scan(DATA / "dicom" / "study")) == {"sagittal": 4, "coronal": 5}
