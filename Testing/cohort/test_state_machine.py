"""Two reviewers, reruns, changed scans and kills, in any order: no work is lost, and no approval is false."""

import csv
import json
import shutil
import tempfile
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from ProstateSegmentationLib import approve, with_outline, with_psa
from ProstateSegmentationLib.cohort.review import ScanChangedError, ScanNotFoundError, StaleRevisionError, open_batch
from ProstateSegmentationLib.imaging.geometry import image_like, volume_ml
from Testing.cohort.phantom_cases import PHANTOM, folder_of, rerun, with_lesion
from Testing.cohort.stand_ins import read_table
from Testing.dicom_series import write_series

REVIEWERS = st.sampled_from("AB")
EDITS = st.sampled_from(["approve", "correct", "lesion", "psa", "approve"])


class Content(NamedTuple):
    """What a person can change in the case, and what an approval is of."""

    volume_ml: float
    psa: float | None
    lesions: tuple[str, ...]


class Killed(BaseException):
    pass


def content_of(result):
    lesions = tuple(region.structure.name for region in result.lesions)
    return Content(round(result.volume_ml, 3), result.psa and result.psa.ng_per_ml, lesions)


def trimmed(gland):
    voxels = sitk.GetArrayFromImage(gland)
    voxels.flat[voxels.ravel().nonzero()[0][:3]] = 0
    return image_like(voxels, gland)


@contextmanager
def killed_at(renames):
    """Every later rename fails too, as nothing runs after a kill."""
    move, done = Path.replace, []

    def replace(path, target):
        if len(done) >= renames:
            raise Killed
        done.append(path)
        return move(path, target)

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        patch.setattr(Path, "replace", replace)
        yield


def lines_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


class Review(RuleBasedStateMachine):
    def __init__(self, template, seen):
        super().__init__()
        self.root = Path(shutil.copytree(template, Path(tempfile.mkdtemp(dir=template.parent)) / "study"))
        self.out, self.scan, self.seen = self.root / "out", self.root / "scans/p", seen
        self.folder = folder_of(self.out, "p")
        self.batches = {who: open_batch(self.out) for who in "AB"}
        #: What each reviewer has on the screen, and what the case was when they last loaded or saved it.
        self.shown = {who: batch.load("p").result for who, batch in self.batches.items()}
        self.content, self.is_approved, self.is_touched, self.has_typed_psa = content_of(self.shown["A"]), *[False] * 3
        self.known = dict.fromkeys("AB", (self.content, False))
        #: The reviewers since whose last load or save nothing else has happened.
        self.undisturbed = set("AB")
        self.approvals, self.scan_state, self.count = set(), "there", 0

    def teardown(self):
        self.restore_the_scan()
        self.no_work_is_gone()
        row = rerun(self.out)["p"]
        assert (round(row["volume_ml"], 3), row["psa"]) == self.content[:2]
        assert (row["review"] == "approved") == self.is_approved
        self.what_says_approved_was_approved()
        shutil.rmtree(self.root.parent)

    def edited(self, result, edit):
        self.count += 1
        if edit == "approve":
            return approve(result)
        if edit == "correct":
            return with_outline(result, trimmed(result.gland), result.zones)
        return with_lesion(result, f"Lesion {self.count}") if edit == "lesion" else with_psa(result, 10 + self.count)

    def accept(self, who, result):
        assert self.known[who] == (self.content, self.is_approved), "it replaced what the reviewer had not seen"
        self.has_typed_psa |= content_of(result).psa != self.content.psa
        self.content, self.is_approved, self.is_touched = content_of(result), result.is_approved, True
        self.shown[who], self.known[who], self.undisturbed = result, (self.content, self.is_approved), {who}
        if self.is_approved:
            self.approvals.add(self.content)

    def load(self, who):
        if self.scan_state == "there":
            self.shown[who] = self.batches[who].load("p").result
            self.known[who] = content_of(self.shown[who]), self.shown[who].is_approved
            self.undisturbed.add(who)

    @rule(who=REVIEWERS, edit=EDITS, how=st.sampled_from(["keep", "save"]))
    def review(self, who, edit, how):
        result = self.edited(self.shown[who], edit)
        try:
            getattr(self.batches[who], how)("p", result)
        except StaleRevisionError:
            assert who not in self.undisturbed
            self.seen["stale"] += 1
            self.load(who)
        except (ScanChangedError, ScanNotFoundError):
            assert self.scan_state != "there"
        else:
            self.seen[edit] += 1
            self.accept(who, result)

    @precondition(lambda self: self.scan_state == "there")
    @rule(who=REVIEWERS, edit=EDITS, renames=st.integers(0, 20))
    def stop_mid_save(self, who, edit, renames):
        self.load(who)
        result = self.edited(self.shown[who], edit)
        with killed_at(renames):
            self.batches[who].save("p", result)
        found = open_batch(self.out, follow_edits=False).load("p").result
        if (content_of(found), found.is_approved) == (content_of(result), result.is_approved):
            self.accept(who, result)
        self.seen["killed"] += 1

    # A case that nobody has touched is simply segmented again from another scan.
    @precondition(lambda self: self.scan_state == "there" or self.is_touched)
    @rule(psa=st.sampled_from([6.5, 65, None]), window=st.sampled_from([3, 5]), meanwhile=st.none() | EDITS)
    def run_again(self, psa, window, meanwhile):
        def progress(stage, done):
            if meanwhile and stage.startswith("Finished 0"):
                self.load("A")
                self.review("A", meanwhile, "keep")
                self.seen["overtaken"] += 1

        rows = rerun(self.out, psa=psa and {"p": psa, "other": 1}, parameters={"window": window}, progress=progress)
        self.undisturbed = set()
        if self.scan_state != "there":
            assert not rows.get("p", {}).get("folder") and not list(self.out.glob("nifti-export/*Tr/p-*"))
        elif psa and psa != self.content.psa and not self.has_typed_psa:
            self.content, self.is_approved = self.content._replace(psa=psa), False

    @precondition(lambda self: self.scan_state == "there")
    @rule()
    def edit_the_mask_in_another_program(self):
        open_batch(self.out)
        mask = trimmed(sitk.ReadImage(self.folder / "gland.nii.gz"))
        sitk.WriteImage(mask, self.folder / "gland.nii.gz")
        self.content = self.content._replace(volume_ml=round(volume_ml(mask), 3))
        self.is_approved, self.is_touched, self.undisturbed = False, True, set()

    @precondition(lambda self: self.scan_state == "there" and self.is_touched)
    @rule(state=st.sampled_from(["replaced", "removed"]), meanwhile=st.none() | EDITS)
    def lose_the_scan(self, state, meanwhile):
        self.scan.rename(self.root / "archive")
        if state == "replaced":
            shutil.copytree(self.root / "another", self.scan)
        self.scan_state = state
        self.seen[state] += 1
        self.run_again(None, 3, meanwhile)

    @precondition(lambda self: self.scan_state != "there")
    @rule()
    def restore_the_scan(self):
        if self.scan_state != "there":
            shutil.rmtree(self.scan, ignore_errors=True)
            (self.root / "archive").rename(self.scan)
            self.scan_state = "there"

    @invariant()
    def no_work_is_gone(self):
        if self.scan_state == "there":
            result = open_batch(self.out, follow_edits=False).load("p").result
            assert (content_of(result), result.is_approved) == (self.content, self.is_approved)

    @invariant()
    def what_says_approved_was_approved(self):
        report = json.loads((self.folder / "report.json").read_text())
        lesions = tuple(sorted(lesion["name"] for lesion in report["lesions"]))
        approvals = {content._replace(lesions=tuple(sorted(content.lesions))) for content in self.approvals}
        structures = pydicom.dcmread(self.folder / "rtstruct.dcm")
        assert (structures.ApprovalStatus == "APPROVED") == (report["review"] == "approved")
        assert {roi.ROIName for roi in structures.StructureSetROISequence if "Lesion" in roi.ROIName} == set(lesions)
        if report["review"] == "approved":
            assert (round(report["volume_ml"], 3), report["psa"], lesions) in approvals
        line = read_table(self.out).get("p", {})
        if line.get("review") == "approved" and line["volume_ml"]:
            shown = pytest.approx(
                (float(line["volume_ml"]), float(line["psa"] or 0), int(line["lesion_count"])), abs=1e-3
            )
            assert any((one.volume_ml, one.psa or 0, len(one.lesions)) == shown for one in approvals)
        approved = tuple(
            sorted(one["name"] for one in lines_of(self.out / "lesions.csv") if one["review"] == "approved")
        )
        assert not approved or approved in {one.lesions for one in approvals}


@pytest.mark.slow
def test_no_order_of_events_loses_work_or_leaves_a_false_approval(tmp_path, segmented, monkeypatch):
    monkeypatch.setattr("ProstateSegmentationLib.cohort.store.writing.thumbnail", lambda result: b"")
    template, seen = tmp_path / "template", Counter()
    write_series(PHANTOM.image, template / "scans/p")
    write_series(PHANTOM.image[::-1] + 1, template / "another")
    (template / "scans/other.nii").write_text("no image")
    rerun(template / "out", export="rtstruct,scan")
    quick = settings(max_examples=8, stateful_step_count=12, phases=[Phase.generate], suppress_health_check=HealthCheck)
    run_state_machine_as_test(lambda: Review(template, seen), settings=quick)
    assert {"approve", "correct", "stale", "killed"} <= seen.keys() and len(seen) >= 7, seen
