"""A whole node in this process, with real workers, between a scanner and a PACS that misbehaves on request."""

import shutil
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from html import unescape
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import dcmread, uid

pytest.importorskip("pynetdicom")

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.batch import segment_folder
from ProstateSegmentationLib.cohort.intake import Intake
from ProstateSegmentationLib.cohort.review import open_batch
from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.node import loops
from ProstateSegmentationLib.node.inbox import RECEIVED, STATE
from ProstateSegmentationLib.node.service import running_node
from ProstateSegmentationLib.node.settings import Destination, Settings
from ProstateSegmentationLib.node.study import Study
from Testing.node.peers import PATIENT_NAME, FakePacs, association, eventually, new_study, phantom, send, study_tags

pytestmark = pytest.mark.slow

EXPORT = ("seg", "rtstruct")


@dataclass
class Node:
    output: Path
    port: int = 0
    log: list = field(default_factory=list)

    def study(self, files):
        """The stored state of the study of some files."""
        accession = study_tags(files)["AccessionNumber"]
        studies = (Study.from_json(path.read_bytes()) for path in self.output.glob(f"{RECEIVED}/*/{STATE}"))
        return next(study for study in studies if study.accession == accession)

    def take(self, files, sent=None):
        """Send files, or a part of them, and return their study once it has been dealt with."""
        assert set(send(self.port, sent or files)) == {0}
        return self.until(files, lambda study: not study.is_waiting)

    def until(self, files, condition):
        return eventually(lambda: condition(study := self.study(files)) and study)

    def until_sent(self, files, review="automatic"):
        def is_sent(study):
            last = study.deliveries[-1] if study.deliveries else None
            return last and last.review == review and last.sent_at and not (last.is_due or study.is_waiting)

        return self.until(files, is_sent)

    def shows(self, text):
        return eventually(lambda: text in unescape((self.output / "index.html").read_text("utf-8")))

    def edit(self, name, change):
        """Change a case as the panel does, which leaves only a draft at first."""
        batch = open_batch(self.output, follow_edits=False)
        batch.keep(name, change(batch.load(name).result))


@contextmanager
def started(output, *destinations):
    node = Node(output)
    addresses = tuple(Destination.parse(pacs.address) for pacs in destinations)
    settings = Settings(port=0, destinations=addresses, quiet_s=0.5, min_free_gb=0)
    with running_node(output, settings, node.log.append, export=EXPORT) as node.port:
        yield node
    assert not any(word in line for line in node.log for word in PATIENT_NAME.split("^"))


@pytest.fixture(scope="module", autouse=True)
def quick_retries():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loops, "LONGEST_PAUSE_S", 0.3)
        yield


@pytest.fixture(scope="module")
def shared_pacs():
    with FakePacs().running() as running:
        yield running


@pytest.fixture
def pacs(shared_pacs):
    yield shared_pacs
    shared_pacs.is_down, shared_pacs.answer = False, lambda dataset: 0


@pytest.fixture(scope="module")
def node(shared_pacs, tmp_path_factory):
    with started(tmp_path_factory.mktemp("node"), shared_pacs) as running:
        yield running


def kinds(datasets):
    return [(one.Modality, "approved" if "approved" in one.SeriesDescription else "automatic") for one in datasets]


AUTOMATIC = [("SEG", "automatic"), ("RTSTRUCT", "automatic")]
APPROVED = [("SEG", "approved"), ("RTSTRUCT", "approved")]


def test_a_study_is_sent_once_as_automatic_and_again_once_approved(node, pacs, tmp_path):
    files = new_study(tmp_path / "<b>usual")
    name = node.take(files).name
    node.until_sent(files)
    assert all("automatic" in one.SeriesDescription for one in pacs.of(files))
    for text in ("Accession number <b>usual.", "from SCANNER", f"Automatic result sent to {pacs.address}"):
        node.shows(text)
    assert "<b>usual" not in (node.output / "index.html").read_text("utf-8")

    # The PACS routes all that it has back to the node.
    before = node.study(files)
    assert set(send(node.port, [*files, *pacs.of(files)])) == {0}
    assert node.study(files) == before

    node.edit(name, lambda result: psl.approve(result, "Dr Who"))
    node.until_sent(files, "approved")
    assert kinds(pacs.of(files)) == AUTOMATIC + APPROVED
    old_seg, old_rtstruct, seg, rtstruct = pacs.of(files)
    assert [item.SeriesInstanceUID for item in seg.RelatedSeriesSequence] == [old_seg.SeriesInstanceUID]
    assert rtstruct.PredecessorStructureSetSequence[0].ReferencedSOPInstanceUID == old_rtstruct.SOPInstanceUID
    assert rtstruct.ApprovalStatus == "APPROVED"
    node.shows(f"Approved result sent to {pacs.address}")


def test_a_cut_off_gland_is_held_until_the_rest_arrives(node, pacs, tmp_path):
    files = new_study(tmp_path / "halves")
    assert "ends inside the gland" in node.take(files, files[:11]).held
    node.shows("Held, and not sent: The axial T2 ends inside the gland")
    assert pacs.of(files) == []
    assert node.take(files, files[:10:-1]).held == ""
    node.until_sent(files)
    assert kinds(pacs.of(files)) == AUTOMATIC


def test_late_images_supersede_a_result_that_they_change_and_no_other(node, pacs, tmp_path):
    files = new_study(tmp_path / "late")
    node.take(files, files[:-1])
    node.until_sent(files)
    node.take(files, files[-1:])
    node.until_sent(files)
    assert kinds(pacs.of(files)) == AUTOMATIC * 2
    assert pacs.of(files)[2].RelatedSeriesSequence[0].SeriesInstanceUID == pacs.of(files)[0].SeriesInstanceUID

    t1 = {"SeriesDescription": "t1_tse", "EchoTime": "10", "RepetitionTime": "500", "SeriesNumber": 2}
    study = node.take(files, new_study(tmp_path / "t1", phantom().image[:, :, :2], **study_tags(files), **t1))
    assert (study.images_used, len(study.deliveries), study.due) == (22, 2, None)


def test_late_images_leave_a_readers_case_alone(node, pacs, tmp_path):
    files = new_study(tmp_path / "touched")
    name = node.take(files, files[:-1]).name
    node.until_sent(files)
    node.edit(name, lambda result: psl.with_psa(result, 6.5))
    assert node.take(files, files[-1:]).due is None
    node.shows("Images that came after a reader had begun, and are not used: 1.")
    result = open_batch(node.output).load(name).result
    assert (result.psa.ng_per_ml, result.gland.GetDepth()) == (6.5, 19)
    node.edit(name, psl.approve)
    node.until_sent(files, "approved")
    assert kinds(pacs.of(files)) == AUTOMATIC + APPROVED


def test_bad_studies_are_held_with_their_reasons_and_stop_no_other(node, pacs, tmp_path):
    sagittal = sitk.DICOMOrient(phantom().image, "PIL")[:, :, ::3]
    noise = sitk.GetImageFromArray(np.random.default_rng(0).integers(0, 999, (12, 64, 64), dtype="u2"))
    gap = new_study(tmp_path / "gap")
    bad = {
        "no axial T2": new_study(tmp_path / "sagittal", sagittal),
        "missing": gap[:8] + gap[9:],
        "": new_study(tmp_path / "noise", noise),
    }
    good = new_study(tmp_path / "good")
    assert set(send(node.port, [path for files in (*bad.values(), good) for path in files])) == {0}
    node.until_sent(good)
    for reason, files in bad.items():
        study = node.until(files, lambda study: not study.is_waiting)
        assert study.held and reason in study.held
        assert (study.deliveries, pacs.of(files)) == ([], [])
        node.shows(study.held)


def test_a_t2_whose_last_image_was_refused_is_held(node, pacs, tmp_path):
    files = new_study(tmp_path / "refused")
    damaged = dcmread(files[-1])
    del damaged.PixelData
    assert send(node.port, [damaged]) != [0]
    assert "were refused" in node.take(files, files[:-1]).held
    assert pacs.of(files) == []
    node.take(files, files[-1:])
    node.until_sent(files)


def test_a_result_that_is_superseded_while_the_pacs_is_down_is_never_sent(node, pacs, tmp_path):
    pacs.is_down = True
    approved, corrected, untouched = (new_study(tmp_path / name) for name in ("approved", "changed", "untouched"))
    node.edit(node.take(approved).name, psl.approve)
    node.edit(node.take(corrected).name, lambda result: psl.with_psa(result, 4))
    node.take(untouched)
    node.shows(f"{pacs.address} rejected the association")
    node.shows(f"Automatic result still to send to {pacs.address}")
    pacs.is_down = False
    node.until_sent(approved, "approved")
    node.until_sent(untouched)
    assert [kinds(pacs.of(files)) for files in (approved, corrected, untouched)] == [APPROVED, [], AUTOMATIC]
    assert "PredecessorStructureSetSequence" not in pacs.of(approved)[1]


def test_only_the_object_that_was_refused_is_sent_again(node, pacs, tmp_path):
    files = new_study(tmp_path / "full")
    pacs.answer = lambda dataset: 0xA700 if dataset.Modality == "SEG" else 0
    node.take(files)
    node.shows("refused Segmentation Storage with status A700")
    pacs.answer = lambda dataset: 0
    node.until_sent(files)
    assert kinds(pacs.of(files)) == AUTOMATIC[::-1]


def test_a_study_whose_folders_are_deleted_leaves_the_page(node, tmp_path):
    study = node.take(new_study(tmp_path / "deleted"))
    node.shows(study.name)
    for folder in (f"{RECEIVED}/{study.name}", study.case_folder):
        shutil.rmtree(shutil.move(node.output / folder, tmp_path / "bin"))
    eventually(lambda: study.name not in (node.output / "index.html").read_text("utf-8"))


def test_a_study_waits_for_as_long_as_its_images_keep_coming(node, tmp_path, monkeypatch):
    """Time stands still for the node while a scanner sends slowly."""
    files, clock = new_study(tmp_path / "slow"), time.monotonic()
    with monkeypatch.context() as patch:
        patch.setattr("ProstateSegmentationLib.node.segmenter.time", type("Stopped", (), {"monotonic": lambda: clock}))
        with association(node.port, [dcmread(files[0])]) as opened:
            assert {opened.send_c_store(path).Status for path in files[:11]} == {0}
        node.shows("Waiting until no image has come for 0.5 s")
        send(node.port, files[11:])
    name = node.until_sent(files).name
    eventually(lambda: len([line for line in node.log if line.startswith(name)]) == 3)
    assert f"{name}: segmented from 20 images." in node.log


def test_a_study_whose_worker_dies_is_tried_again_and_then_shown_as_failed(node, pacs, tmp_path, monkeypatch):
    def crash(intake, name):
        attempts.append(name)
        return {"status": "failed", "folder": None, "message": "The worker process died."}

    files, attempts = new_study(tmp_path / "crash"), []
    with monkeypatch.context() as patch:
        patch.setattr(Intake, "take", crash)
        study = node.take(files, files[:1])
    assert (attempts, study.has_failed) == ([study.name] * 3, True)
    node.shows("Failed: 1.")
    assert not node.take(files, files[1:]).has_failed


def test_each_destination_has_its_own_pace_and_a_restart_goes_on(tmp_path):
    files = new_study(tmp_path / "restart")
    with FakePacs().running(without=[uid.SegmentationStorage]) as choosy, FakePacs().running() as slow:
        slow.is_down = True
        with started(tmp_path / "node", choosy, slow) as node:
            name = node.take(files).name
            node.shows(f"{choosy.address} does not accept Segmentation Storage")
        node.shows("Not listening since")
        slow.is_down = False
        with started(node.output, choosy, slow) as node:
            node.until(files, lambda study: slow.address in study.deliveries[0].sent_at)
        assert (kinds(choosy.received), kinds(slow.received)) == (AUTOMATIC[1:], AUTOMATIC)

        notes = []
        (row,) = segment_folder(node.output / RECEIVED, node.output, notify=notes.append)
        assert (row["case"], notes) == (name, ["Resuming: 1 of 1 cases are up to date."])

        node.edit(name, psl.approve)
        with started(node.output, slow) as node:
            node.until_sent(files, "approved")
        assert kinds(slow.received) == AUTOMATIC + APPROVED


def test_a_destination_with_nothing_to_send_it_is_refused(tmp_path):
    settings = Settings(port=0, destinations=(Destination("PACS", "127.0.0.1", 1),))
    with pytest.raises(InputError, match="nothing to send"), running_node(tmp_path, settings, print, export=("stl",)):
        pass
    assert list(tmp_path.iterdir()) == []
