"""What a reviewer's work meets: other reviewers, reruns, lost files and disks that fail."""

import errno
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pydicom
import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.cohort.review import StaleRevisionError, open_batch
from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.adc import Adc
from Testing.cohort.phantom_cases import ADC, PHANTOM, folder_of, rerun, with_lesion, without_base
from Testing.cohort.stand_ins import read_table

pytestmark = pytest.mark.slow


def report_of(out, name):
    return json.loads((folder_of(out, name) / "report.json").read_text())


def approving_meanwhile(out, name):
    """A `progress` that approves a case as it was, once the run has planned it."""
    batch = open_batch(out)
    case = batch.load(name)

    def progress(stage, done):
        if stage.startswith("Finished 0"):
            batch.keep(name, psl.approve(case.result), psa=case.psa, revision=case.revision)

    return progress


@pytest.mark.parametrize("first", ["save", "keep"])
@pytest.mark.parametrize("second", ["save", "keep"])
def test_the_second_of_two_reviewers_is_refused_without_any_argument(out, first, second):
    batch = open_batch(out)
    one, other = batch.load("a").result, batch.load("a").result
    getattr(batch, first)("a", with_lesion(one))
    with pytest.raises(StaleRevisionError):
        getattr(batch, second)("a", psl.approve(other))
    getattr(open_batch(out), second)("a", psl.approve(with_lesion(one), "Dr. Ng"))
    assert open_batch(out).load("a").result.reader == read_table(out)["a"]["reader_name"] == "Dr. Ng"


def test_a_result_made_anew_replaces_only_a_case_that_was_seen_or_is_untouched(out):
    anew = replace(open_batch(out).load("a").result, revision=None, psa=None)
    assert open_batch(out).save("a", psl.approve(anew))["psa"] == 5
    batch = open_batch(out)
    with pytest.raises(StaleRevisionError):
        batch.save("a", anew)
    batch.load("a")
    assert batch.save("a", anew)["review"] == "automatic"


@pytest.mark.windows
def test_a_corrected_list_wins_over_an_approval_of_the_old_psa(out):
    row = rerun(out, psa={"a": 0.5}, progress=approving_meanwhile(out, "a"))["a"]
    assert (row["psa"], row["review"]) == (0.5, "automatic") and "approval was withdrawn" in row["message"]
    assert open_batch(out).load("a").result.psa.source == "list"
    assert rerun(out, psa={"a": 0.6})["a"]["psa"] == report_of(out, "a")["psa"] == 0.6


def test_a_first_psa_from_a_list_withdraws_the_approval_too(out):
    rerun(out, psa={"dicom": 8})
    batch = open_batch(out)
    batch.save("a", psl.approve(batch.load("a").result))
    row = rerun(out, psa={"a": 4})["a"]
    assert (row["psa"], row["review"], report_of(out, "a")["review"]) == (4, "automatic", "automatic")
    assert "from none to 4" in row["message"]


def test_another_psa_given_with_a_save_withdraws_an_earlier_approval(out):
    batch = open_batch(out)
    batch.save("a", psl.approve(batch.load("a").result))
    assert batch.save("a", batch.load("a").result, psa=9)["review"] == "automatic"


def test_an_approval_is_never_put_on_a_scan_that_replaced_its_own(out):
    progress, before = approving_meanwhile(out, "a"), report_of(out, "a")
    folder = folder_of(out, "a")
    sitk.WriteImage(PHANTOM.image + 1, out.parent / "scans/a.nii")
    assert "has changed" in rerun(out, progress=progress)["a"]["message"]
    open_batch(out)
    assert read_table(out)["a"]["status"] == "refused" and json.loads((folder / "report.json").read_text()) == before


@pytest.mark.windows
def test_a_reviewer_saves_while_a_run_holds_the_folder(out, segmented):
    def progress(stage, done):
        if stage.startswith("Finished 0"):
            batch = open_batch(out)
            batch.save("a", with_lesion(batch.load("a").result))

    rows = rerun(out, parameters={"window": 3}, progress=progress)
    assert rows["a"]["lesion_count"] == int(read_table(out)["a"]["lesion_count"]) == 1


@pytest.mark.parametrize(
    "change",
    [
        lambda result: replace(result, gland=without_base(result.gland)),
        lambda result: replace(result, gland=sitk.CyclicShift(result.gland, (1, 0, 0))),
        with_lesion,
    ],
    ids=["trimmed", "shifted", "lesion"],
)
def test_any_change_made_by_a_program_outlasts_a_rerun(out, change):
    batch = open_batch(out)
    result = change(batch.load("a").result)
    batch.save("a", result)
    row = rerun(out, parameters={"window": 3})["a"]
    again = batch.load("a").result
    assert (row["review"], len(again.lesions)) == (("automatic", 1) if result.lesions else ("corrected", 0))
    assert not sitk.GetArrayFromImage(again.gland != result.gland).any()


def test_points_curves_undo_and_the_readers_map_come_back_and_reach_the_report(out):
    batch = open_batch(out)
    automatic = batch.load("a").result
    curve = [
        automatic.gland.TransformIndexToPhysicalPoint((x, y, 9)) for x, y in [(24, 24), (30, 24), (30, 30), (24, 30)]
    ]
    result = psl.with_lesion_curves(with_lesion(psl.refine(automatic, base_slice=12)), "Lesion 1", [curve])
    image = sitk.Cast(ADC, sitk.sitkFloat32)
    result = psl.approve(psl.with_adc(result, Adc(image, "mine", "", reader_shift_mm=(6.0, 0.0, 0.0))))
    batch.keep("a", result)
    rerun(out, parameters={"window": 3})
    again = open_batch(out).load("a").result
    assert again.review == "approved" and again.regions[0].curves == result.regions[0].curves
    assert psl.undo(psl.undo(again)).volume_ml == automatic.volume_ml
    (seen,), (written,) = psl.measure_lesions(result), report_of(out, "a")["lesions"]
    assert written["adc_mean"] == pytest.approx(seen.adc_mean) and report_of(out, "a")["adc"]["shift_mm"] == [6, 0, 0]


@pytest.fixture
def approved(out):
    """The folder of a DICOM case that is approved, with a lesion and a structure set."""
    rerun(out, export="rtstruct")
    batch = open_batch(out)
    batch.save("dicom", psl.approve(with_lesion(batch.load("dicom").result)))
    return folder_of(out, "dicom")


@pytest.mark.parametrize("lost", [".record.json", "gland.nii.gz", "report.json"])
def test_an_approved_case_outlasts_the_loss_of_a_file(out, approved, segmented, lost):
    (approved / lost).write_text("") if lost == ".record.json" else (approved / lost).unlink()
    row = rerun(out)["dicom"]
    assert (row["review"], row["lesion_count"]) == ("approved", 1) and (approved / lost).exists() and not segmented


@pytest.mark.parametrize("lost", [".record*", ".case.json"])
def test_a_case_that_cannot_be_read_is_never_taken_for_a_new_one(out, approved, segmented, lost):
    for path in approved.glob(lost):
        path.write_text("{")
    before = {path: path.read_bytes() for path in approved.iterdir()}
    assert "damaged" in rerun(out)["dicom"]["message"] and not segmented
    assert before == {path: path.read_bytes() for path in before}


@pytest.mark.parametrize("notice", [open_batch, rerun])
def test_a_deleted_lesion_file_comes_back_without_its_approval(out, approved, notice):
    (path,) = approved.glob("region-*")
    path.unlink()
    notice(out)
    line = read_table(out)["dicom"]
    assert line["review"] != "approved" and path.name in line["message"] and path.exists()
    assert pydicom.dcmread(approved / "rtstruct.dcm").ApprovalStatus == "UNAPPROVED"


def test_another_cases_files_in_a_folder_are_not_taken_for_its_own(out, approved, segmented):
    shutil.copytree(approved, folder_of(out, "a"), dirs_exist_ok=True)
    assert [row["review"] for row in rerun(out).values()] == [None, "approved"] and not segmented


def test_a_folder_of_a_later_release_is_left_alone(out, approved, segmented):
    for path in approved.glob(".record*"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    assert "later release" in rerun(out)["dicom"]["message"] and not segmented


@pytest.mark.windows
def test_every_rename_waits_for_a_virus_scanner(out, monkeypatch):
    move, waited_s, pauses = Path.replace, {}, []

    def held(path, target):
        if sum(pauses) - waited_s.setdefault(path, sum(pauses)) < 9:
            raise PermissionError(errno.EACCES, "in use")
        return move(path, target)

    monkeypatch.setattr(Path, "replace", held)
    monkeypatch.setattr("ProstateSegmentationLib._shared.files.time.sleep", pauses.append)
    shutil.copy(out.parent / "scans/a.nii", out.parent / "scans/b.nii")
    assert rerun(out, export="scan")["b"]["status"] == read_table(out)["b"]["status"] == "ok" and len(waited_s) > 12


@pytest.mark.parametrize("how", ["save", "keep"])
@pytest.mark.parametrize(
    "call", ["pathlib.Path.write_bytes", "pathlib.Path.write_text", "os.fsync", "os.mkdir", "shutil.copyfile"]
)
def test_a_full_disk_is_a_clear_refusal_or_no_matter(out, monkeypatch, how, call):
    def full(*arguments, **keywords):
        raise OSError(errno.ENOSPC, "No space left on device")

    batch = open_batch(out)
    result, is_saved = with_lesion(batch.load("a").result), True
    with monkeypatch.context() as patch:
        patch.setattr(call, full)
        try:
            getattr(batch, how)("a", result)
        except InputError as refusal:
            is_saved = False
            assert "free some space" in str(refusal)
    assert bool(batch.load("a").result.lesions) == is_saved and not (is_saved and how == "save")
