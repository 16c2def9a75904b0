import shutil
from pathlib import Path

import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.cohort.inputs.finding import find_cases
from ProstateSegmentationLib.cohort.layout import folder_name
from ProstateSegmentationLib.cohort.run.workers import run_locally
from Testing.cohort.stand_ins import make_files
from Testing.dicom_series import write_series
from Testing.processes import not_on_windows

IMAGE = sitk.Image(4, 4, 3, sitk.sitkUInt16)
SAGITTAL = {"ImageOrientationPatient": [0, 1, 0, 0, 0, -1], "SeriesNumber": 2}


def found(folder):
    return {case.name: case for case in find_cases(folder, lambda path: True)}


def file_counts(folder):
    return {name: len(case.dicom_files) for name, case in found(folder).items()}


def test_scans_of_the_same_name_get_names_and_folders_of_their_own(tmp_path):
    names = ["a/t2.nii.gz", "b/t2.NII.GZ", "a_t2.nii", "c.nii", "c.nrrd", "C.mha", "#.nii", "&.nii"]
    make_files(tmp_path, dict.fromkeys([*names, "notes.txt", "shot.png", "._c.nii", ".trash/d.nii"], ""))
    cases = found(tmp_path)
    assert list(cases) == ["#", "&", "C", "a/t2", "a_t2", "b/t2", "c.nii", "c.nrrd"]
    assert len({folder_name(case.name).lower() for case in cases.values()}) == len(names)


def test_a_study_is_one_case_however_its_series_are_filed(tmp_path):
    write_series(IMAGE, tmp_path / "p1/study/axial", StudyInstanceUID="1.1")
    write_series(IMAGE, tmp_path / "p1/study/sagittal", StudyInstanceUID="1.1", **SAGITTAL)
    write_series(IMAGE, tmp_path / "p2", StudyInstanceUID="1.2")
    torn = write_series(IMAGE, tmp_path / "p3/x", StudyInstanceUID="1.3")
    (tmp_path / "p3/y").mkdir()
    shutil.move(torn[0], tmp_path / "p3/y")
    assert file_counts(tmp_path) == {"p1/study": 6, "p2": 3, "p3": 3}
    assert file_counts(tmp_path / "p3") == {"p3": 3} and file_counts(tmp_path / "p1/study") == {"study": 6}


@pytest.mark.parametrize("folders", [("ax", "again", "sag"), ("4-t2_tse", "7-t2_tse"), ("SE000004", "SE000007")])
def test_a_repeated_series_is_no_second_case(tmp_path, folders):
    for name, tags in zip(folders, [{"SeriesNumber": 4}, {"SeriesNumber": 7}, SAGITTAL], strict=False):
        write_series(IMAGE, tmp_path / "p1" / name, **tags)
    assert file_counts(tmp_path) == {"p1": 3 * len(folders)}


@pytest.mark.parametrize("sibling", [False, True])
@pytest.mark.parametrize(
    "tags",
    [
        lambda patient: {},
        lambda patient: {"SeriesNumber": patient},
        lambda patient: {"SeriesInstanceUID": "1.5"},
        lambda patient: {"SeriesInstanceUID": "1.5", "ImagePositionPatient": lambda index: [patient, 0, index]},
    ],
)
def test_two_patients_with_the_same_identifiers_are_two_cases_whatever_lies_beside_them(tmp_path, tags, sibling):
    for patient in (4, 5):
        write_series(IMAGE, tmp_path / f"north/p{patient}", **tags(patient))
    if sibling:
        write_series(IMAGE, tmp_path / "north/p6", PatientID="other")
    assert list(found(tmp_path)) == ["north/p4", "north/p5", *["north/p6"] * sibling]


def test_phases_that_nothing_tells_apart_stay_in_their_study(tmp_path):
    write_series(IMAGE, tmp_path / "p1/t2")
    for phase in "ab":
        write_series(IMAGE, tmp_path / "p1" / phase, SeriesDescription="dynamic", EchoTime="2", RepetitionTime="4")
    assert file_counts(tmp_path) == {"p1": 9}


def test_a_study_keeps_its_name_when_a_series_is_added(tmp_path):
    write_series(IMAGE, tmp_path / "p1/ax")
    write_series(IMAGE, tmp_path / "p1/sag", **SAGITTAL)
    assert [case.name for case in find_cases(tmp_path, lambda path: True, {"p1/ax": "p1/ax/1"}.get)] == ["p1/ax"]


def test_whole_studies_with_the_same_identifiers_are_one_case_each(tmp_path):
    for patient in (4, 5):
        write_series(IMAGE, tmp_path / f"north/p{patient}/ax")
        write_series(IMAGE, tmp_path / f"north/p{patient}/sag", **SAGITTAL)
    assert file_counts(tmp_path) == {"north/p4": 6, "north/p5": 6}


def test_two_patients_with_the_same_identifiers_in_one_folder_are_two_cases(tmp_path):
    series = {frozenset(write_series(IMAGE, tmp_path / "dump")) for _ in range(2)}
    assert {frozenset(case.dicom_files) for case in found(tmp_path).values()} == series


def test_the_studies_in_a_zip_are_cases(tmp_path):
    for patient in "AB":
        write_series(IMAGE, tmp_path / "loose" / patient, PatientID=patient)
    make_files(tmp_path / "loose", {"c.nii": ""})
    shutil.make_archive(tmp_path / "scans/both", "zip", tmp_path / "loose")
    shutil.make_archive(tmp_path / "scans/one", "zip", tmp_path / "loose/A")
    cases = found(tmp_path / "scans")
    assert list(cases) == ["both.zip/A", "both.zip/B", "both.zip/c", "one.zip"]
    assert "unzip" in cases["both.zip/c"].problem and cases["both.zip/B"].patient_id == "B"
    assert len(cases["one.zip"].content_digests()) == 3


def test_whatever_may_be_or_hide_a_scan_is_one_case(tmp_path, monkeypatch):
    names = [
        "a.hdr",
        "a.img",
        "b.img",
        "c.zip",
        "d/DICOMDIR",
        "e.tar.gz",
        "f.mgz",
        "locked/t2.nii",
        "g.mhd",
        "g.raw.gz",
    ]
    make_files(tmp_path, dict.fromkeys([*names, "disc/DICOMDIR", "notes.txt"], ""))
    write_series(IMAGE, tmp_path / "disc/images")[0].rename(tmp_path / "disc/images/first.img")
    listed = Path.iterdir

    def forbidden(folder):
        if folder.name == "locked":
            raise PermissionError(13, "Permission denied")
        return listed(folder)

    monkeypatch.setattr(Path, "iterdir", forbidden)
    cases = found(tmp_path)
    assert list(cases) == ["a", "b.img", "c.zip", "d/DICOMDIR", "disc/images", "e.tar.gz", "f.mgz", "g", "locked"]
    assert "Permission denied" in cases["locked"].problem


@not_on_windows("making a link needs a privilege")
def test_a_broken_link_is_a_case_and_a_circle_of_links_ends(tmp_path):
    make_files(tmp_path, {"a/t2.nii": ""})
    for link, target in {"a/up": ".", "b": "a", "c": "unmounted"}.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert list(found(tmp_path)) == ["a/t2", "b/t2", "c"]


def test_other_processes_find_the_same_cases(tmp_path, monkeypatch):
    for name in ("p1", "p2/t2", "loose"):
        write_series(IMAGE, tmp_path / "scans" / name, PatientID=name)
    shutil.make_archive(tmp_path / "scans/p3", "zip", (tmp_path / "scans/loose").rename(tmp_path / "loose"))
    (tmp_path / "scans/p4.zip").write_text("broken")
    alone, groups = find_cases(tmp_path / "scans", lambda path: True), []

    def run(function, items):
        groups.extend(items)
        return run_locally(function, items, 1)

    monkeypatch.setattr("ProstateSegmentationLib.cohort.inputs.finding._MANY_FILES", 2)
    assert find_cases(tmp_path / "scans", lambda path: True, run=run) == alone and len(groups) >= 4
    assert [case.name for case in alone] == ["p1", "p2/t2", "p3.zip", "p4.zip"]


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
