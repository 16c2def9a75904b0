import pickle

import pytest
import SimpleITK as sitk
from pydicom.uid import generate_uid

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.dicom.series import series_in
from ProstateSegmentationLib.io.reading import read_scan
from Testing.dicom_series import write_series, zipped
from Testing.images import assert_same, small_scan


def new_uid(_):
    return generate_uid()


ANONYMISED = {
    "class": {"SOPClassUID": "2.25.1234567"},
    "frame": {"FrameOfReferenceUID": new_uid},
    "series": {"SeriesInstanceUID": new_uid},
    "all": dict.fromkeys(["SeriesInstanceUID", "StudyInstanceUID", "FrameOfReferenceUID"], new_uid),
    "instance": {"SOPInstanceUID": "2.25.42"},
}


@pytest.mark.parametrize("tags", ANONYMISED.values(), ids=ANONYMISED)
def test_a_study_is_read_whatever_an_anonymiser_did_to_its_uids_and_a_cut_slice_is_seen(tags, tmp_path):
    files = write_series(small_scan(), tmp_path / "axial", **tags)
    write_series(sitk.DICOMOrient(small_scan(1), "PIR"), tmp_path / "sagittal", **tags)
    write_series(small_scan(2), tmp_path / "t1", SeriesNumber=2, EchoTime=9, **tags)
    assert [len(series.slices) for series in series_in(tmp_path / "axial")] == [9]
    for source in (tmp_path, files[3]):
        assert_same(read_scan(source).image, small_scan())
    files[-1].write_bytes(files[-1].read_bytes()[:-10])
    with pytest.raises(InputError, match="truncated"):
        read_scan(tmp_path)


def test_a_scan_remembers_the_other_series_of_its_own_study_and_patient(tmp_path):
    study = tmp_path / "study"
    files = write_series(small_scan(), study, SeriesInstanceUID="1.2.3", FrameOfReferenceUID="1.5")
    others = {2: {}, 3: {"PatientID": "OTHER"}, 4: {"StudyInstanceUID": "1.7"}}
    for number, tags in others.items():
        files += write_series(small_scan()[:, :, :2], study, SeriesNumber=number, **tags)
    scans = [read_scan(source, series="1.2.3") for source in (study, files, files[0])]
    scans.append(pickle.loads(pickle.dumps(read_scan(zipped(study, tmp_path / "a.zip"), series="1.2.3"))))
    for scan in scans:
        assert [series.number for series in scan.dicom.siblings] == [2]
        assert (scan.study_date, scan.frame_of_reference_uid) == ("2020-01-01", "1.5")
        assert scan.study_uid == generate_uid(entropy_srcs=["study"])
        assert "PHANTOM" not in repr(scan)


@pytest.mark.parametrize("date", [None, "00000000", "20201301"])
@pytest.mark.filterwarnings("ignore:Invalid value")
def test_an_invalid_study_date_is_empty(date, tmp_path):
    write_series(small_scan()[:, :, :3], tmp_path, StudyDate=date)
    assert read_scan(tmp_path).study_date == read_scan(small_scan()).study_date == ""
