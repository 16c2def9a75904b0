import shutil

import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.cohort.cases import find_cases
from Testing.cohort.stand_ins import make_files
from Testing.dicom_series import write_series

IMAGE = sitk.Image(4, 4, 3, sitk.sitkUInt16)


def found(folder):
    return {case.name: case for case in find_cases(folder, lambda path: True)}


def file_counts(folder):
    return {name: len(case.dicom_files) for name, case in found(folder).items()}


def test_scans_of_the_same_name_get_names_and_folders_of_their_own(tmp_path):
    names = ["a/t2.nii.gz", "b/t2.NII.GZ", "a_t2.nii", "c.nii", "c.nrrd", "C.mha", "<.nii", ">.nii"]
    make_files(tmp_path, dict.fromkeys([*names, "notes.txt", "shot.png", "._c.nii", ".trash/d.nii"], ""))
    cases = found(tmp_path)
    assert list(cases) == ["<", ">", "C", "a/t2", "a_t2", "b/t2", "c.nii", "c.nrrd"]
    assert len({case.folder_name.lower() for case in cases.values()}) == len(names)


def test_a_study_is_one_case_however_its_series_are_filed(tmp_path):
    write_series(IMAGE, tmp_path / "p1/study/axial", StudyInstanceUID="1.1")
    write_series(IMAGE, tmp_path / "p1/study/sagittal", StudyInstanceUID="1.1")
    write_series(IMAGE, tmp_path / "p2", StudyInstanceUID="1.2")
    torn = write_series(IMAGE, tmp_path / "p3/x", StudyInstanceUID="1.3")
    (tmp_path / "p3/y").mkdir()
    shutil.move(torn[0], tmp_path / "p3/y")
    assert file_counts(tmp_path) == {"p1/study": 6, "p2": 3, "p3": 3}
    assert file_counts(tmp_path / "p3") == {"p3": 3}


def test_studies_that_share_a_folder_are_told_apart(tmp_path):
    studies = [set(write_series(IMAGE, tmp_path / "dump", PatientID=patient)) for patient in "AB"]
    cases = found(tmp_path).values()
    assert len(cases) == 2 and all(set(case.dicom_files) in studies for case in cases)


def test_copies_and_exports_with_the_same_identifiers_stay_separate_cases(tmp_path):
    write_series(IMAGE, tmp_path / "p1/t2")
    write_series(IMAGE, tmp_path / "p2/t2")
    shutil.copytree(tmp_path / "p1", tmp_path / "p3")
    assert file_counts(tmp_path) == {"p1/t2": 3, "p2/t2": 3, "p3/t2": 3}


@pytest.mark.parametrize("name", ["scan.mhd", "scan.nhdr"])
def test_a_change_to_a_detached_data_file_changes_the_digests(tmp_path, name):
    sitk.WriteImage(IMAGE, tmp_path / name)
    (case,) = found(tmp_path).values()
    before = case.content_digests()
    (tmp_path / "scan.raw").write_bytes(b"\1" * 96)
    assert case.content_digests() != before
