"""The batch folders that releases 0.2.0 and 0.3.0 wrote."""

import csv
import json
import zipfile
from pathlib import Path

import pydicom
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib import approve, undo
from ProstateSegmentationLib.cohort.review import ScanChangedError, open_batch
from ProstateSegmentationLib.cohort.store.rows import COLUMNS
from ProstateSegmentationLib.imaging.geometry import volume_ml
from Testing.cohort.phantom_cases import edit, folder_of, rerun
from Testing.cohort.stand_ins import read_table, save_table


def unpacked(release, folder):
    with zipfile.ZipFile(Path(__file__).parents[2] / f"released/batch-{release}.zip") as archive:
        archive.extractall(folder)
    return folder / "results"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def released(tmp_path, segmented):
    """Scans and results of release 0.2.0, which lay in /study."""
    return unpacked("0.2.0", tmp_path)


@pytest.fixture
def reviewed(tmp_path, segmented):
    """Release 0.3.0's, reviewed in its Slicer module.

    "dicom" is approved, with a click, a lesion and a typed PSA. "north/drafted" has a click that is only in a draft.
    """
    return unpacked("0.3.0", tmp_path)


def test_a_folder_of_release_0_2_opens_whole_for_review(released):
    before = {path: path.read_bytes() for path in released.rglob("*") if path.is_file()}
    batch = open_batch(released)
    assert [(row["case"], row["status"]) for row in batch.cases()] == [("broken", "refused"), ("north/p1", "ok")]
    loaded = batch.load("north/p1")
    assert (loaded.psa, loaded.result.review, loaded.result.quality.estimated_dice) == (6.5, "automatic", 0.89)
    assert not loaded.result.scan.notes and loaded.result.zones is not None
    assert before == {path: path.read_bytes() for path in released.rglob("*") if path.is_file()}
    old = read_table(released)
    batch.save("north/p1", approve(loaded.result))
    for case, line in read_table(released).items():
        assert list(line) == [*old[case], *list(line)[len(old[case]) :]] and len(line) == len(COLUMNS)
        assert all(line[name] == old[case][name] for name in ("status", "volume_ml", "psa", "psa_density", "message"))
    assert open_batch(released).load("north/p1").result.review == "approved"


def test_a_folder_of_release_0_2_keeps_its_edits_under_a_rerun(released, segmented):
    folder = folder_of(released, "north/p1")
    save_table(released, [line | {"reader": case} for case, line in read_table(released).items()])
    volume = edit(folder / "gland.nii.gz")
    row = rerun(released)["north/p1"]
    assert (row["review"], row["psa"], row["volume_ml"]) == ("corrected", 6.5, pytest.approx(volume)) and not segmented
    kept = [row["automatic_volume_ml"], volume_ml(sitk.ReadImage(folder / "automatic.nii.gz"))]
    assert kept == pytest.approx([46.1765] * 2, rel=1e-4)
    assert [line["reader"] for line in read_table(released).values()] == ["broken", "north/p1"]


def test_a_result_of_release_0_2_outlasts_a_mistaken_option_and_is_then_redone(released, segmented):
    assert rerun(released, frame=3)["north/p1"]["volume_ml"] == pytest.approx(46.1765, rel=1e-4)
    row = rerun(released)["north/p1"]
    assert (row["psa"], row["volume_low_ml"], len(segmented)) == (6.5, 40, 1)
    assert not list(released.rglob("edited-*"))


def test_a_scan_that_changed_since_release_0_2_is_refused(released):
    path = released.parent / "scans/north/p1.nii.gz"
    sitk.WriteImage(255 - sitk.ReadImage(path), path)
    with pytest.raises(ScanChangedError):
        open_batch(released).load("north/p1")


def test_a_rerun_without_references_keeps_the_scores_of_release_0_2(released, segmented):
    path = folder_of(released, "north/p1") / ".record.json"
    record = json.loads(path.read_text())
    path.write_text(json.dumps(record | {"row": record["row"] | {"dice": 0.91}}))
    for _ in range(2):
        row = rerun(released)["north/p1"]
        assert (row["dice"], row["automatic_dice"]) == (0.91, 0.91) and not segmented


def test_a_reviewed_folder_of_release_0_3_opens_whole_and_unchanged(reviewed):
    before = contents(reviewed)
    batch = open_batch(reviewed, follow_edits=False)
    reviews = {row["case"]: row["review"] for row in batch.cases()}
    assert reviews == {"broken": None, "north/José": "automatic", "north/drafted": "corrected", "dicom": "approved"}
    for name, volumes in {"dicom": [47.615, 46.7986], "north/drafted": [46.1635, 45.2304]}.items():
        result = batch.load(name, t2_only=True).result
        assert result.review == reviews[name] and len(result.corrections.edge_points) == 1
        assert [result.volume_ml, undo(result).volume_ml] == pytest.approx(volumes, rel=1e-4)
    result = batch.load("dicom", t2_only=True).result
    assert (result.psa.ng_per_ml, result.psa.source, result.lesions[0].category) == (7.5, "typed", 4)
    assert result.adc.image is not None and contents(reviewed) == before


@pytest.mark.parametrize("references", [None, "labels"])
def test_a_rerun_keeps_what_was_approved_and_drafted_in_release_0_3(reviewed, segmented, references):
    folder = folder_of(reviewed, "dicom")
    (seen,) = json.loads((folder / "report.json").read_text())["lesions"]
    options = {"references": reviewed.parent / references, "labels": "pz=1,tz=2"} if references else {}
    rows = rerun(reviewed, psa={"dicom": 8, "north/drafted": 5}, **options)
    assert [(rows[name]["review"], rows[name]["psa"]) for name in ("dicom", "north/drafted")] == [
        ("approved", 7.5),
        ("corrected", 5),
    ]
    assert rows["north/drafted"]["automatic_dice"] == pytest.approx(0.906816, abs=1e-5)
    assert not any(scan.dicom_files for scan in segmented) and not list(reviewed.rglob("edited-*"))
    (lesion,) = csv.DictReader((reviewed / "lesions.csv").read_text("utf-8-sig").splitlines())
    assert float(lesion["adc_mean"]) == pytest.approx(seen["adc_mean"], rel=1e-4)
    assert pydicom.dcmread(folder / "rtstruct.dcm").ApprovalStatus == "APPROVED"
    assert list(read_table(reviewed)["dicom"]) == list(COLUMNS) and not list(reviewed.rglob(".result.json"))
    assert open_batch(reviewed).load("north/drafted").result.history.can_undo
    names = [
        sorted(path.name for path in (reviewed / "nifti-export" / kind).iterdir()) for kind in ("imagesTr", "labelsTr")
    ]
    assert [name.replace("_0000", "") for name in names[0]] == names[1] and "north_Jose-f5b854afc0.nii.gz" in names[1]


def test_one_save_leaves_the_other_cases_of_release_0_3_in_a_whole_data_set(reviewed):
    open_batch(reviewed)
    labels = list((reviewed / "nifti-export/labelsTr").iterdir())
    assert [sitk.GetArrayFromImage(sitk.ReadImage(path)).max() for path in labels] == [2, 2, 2]
    assert len(list((reviewed / "nifti-export/imagesTr").iterdir())) == 3
    assert "Lesion 1" in (reviewed / "lesions.csv").read_text("utf-8-sig")


@pytest.mark.parametrize("lost", ["region-*", "zones.nii.gz", ".record.json"])
def test_a_case_of_release_0_3_that_lost_a_file_is_neither_redone_nor_approved(reviewed, segmented, lost):
    folder = folder_of(reviewed, "dicom")
    next(folder.glob(lost)).unlink()
    row = rerun(reviewed)["dicom"]
    assert row["review"] != "approved" and not any(scan.dicom_files for scan in segmented)
    assert volume_ml(sitk.ReadImage(folder / "gland.nii.gz")) == pytest.approx(47.615, rel=1e-4)
