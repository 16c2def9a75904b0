"""The command, between DCMTK's storescu and Orthanc."""

import random
import time

import pytest
from pydicom import dcmread

pytest.importorskip("pynetdicom")

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.cli import main
from ProstateSegmentationLib.cohort.review import open_batch
from Testing.dicom_tools import assert_valid, running_orthanc
from Testing.node.command import listening
from Testing.node.peers import LOOPBACK, FakePacs, eventually, new_study, reserved_port, study_tags
from Testing.processes import not_on_windows
from Testing.real_scans import DATA, needs_real_scans

QUICK = ("--quiet-seconds=0.5", "--min-free-gb=0")
KINDS = {"SEG": "Segmentation", "RTSTRUCT": "RTStructureSet", "SR": "ComprehensiveSR", "OT": "SCImage"}


def assert_reaches_orthanc(files, folder):
    """Three senders bring a study out of order while the PACS is down. It comes up, and a reader approves."""
    first = dcmread(files[0])
    shuffled = random.Random(0).sample(files, len(files))
    with reserved_port() as holder:
        port = holder.getsockname()[1]
        with listening(folder / "node", *QUICK, "--allow=MR1", f"--send=ORTHANC@{LOOPBACK}:{port}") as node:
            node.receive(shuffled[::2], shuffled[1::2], shuffled[::3])
            node.until(f"segmented from {len(files)} images")
            node.until("cannot be reached")
            holder.close()
            (folder / "orthanc").mkdir()
            with running_orthanc(folder / "orthanc", port=port, callers=["PROSTATE"]) as pacs:
                node.until("sent the automatic result")
                automatic = pacs.fetch(first.StudyInstanceUID, folder / "automatic")
                node.receive([folder / "automatic"])

                batch = open_batch(folder / "node")
                ((name, status),) = [(row["case"], row["status"]) for row in batch.cases()]
                batch.save(name, psl.approve(batch.load(name).result, "Ada Reader"))
                node.until("sent the approved result")
                both = pacs.fetch(first.StudyInstanceUID, folder / "both")

    assert (status, len(node.lines("arriving")), len(node.lines("sent the"))) == ("ok", 1, 2)
    assert not any(str(first.PatientName) in line for line in node.log)
    earlier = [dcmread(path) for path in automatic.values()]
    assert {one.Modality for one in earlier} == KINDS.keys()
    assert all("automatic" in one.SeriesDescription for one in earlier)
    approved = {path: dcmread(path) for instance, path in both.items() if instance not in automatic}
    assert {one.Modality for one in approved.values()} == KINDS.keys()
    for path, dataset in approved.items():
        assert_valid(path, KINDS[dataset.Modality])
        assert "approved" in dataset.SeriesDescription
        superseded = next(one for one in earlier if one.Modality == dataset.Modality)
        named = {element.value for element in dataset.iterall() if element.VR == "UI" and element.VM == 1}
        assert named & {superseded.SOPInstanceUID, superseded.SeriesInstanceUID}


@pytest.mark.slow
def test_a_synthetic_study_goes_from_storescu_to_orthanc_and_its_approval_follows(tmp_path):
    assert_reaches_orthanc(new_study(tmp_path / "study"), tmp_path)


@needs_real_scans
@pytest.mark.slow
def test_a_real_study_goes_from_storescu_to_orthanc_and_its_approval_follows(tmp_path):
    assert_reaches_orthanc(sorted(path for path in (DATA / "dicom/study").rglob("*") if path.is_file()), tmp_path)


@pytest.mark.slow
def test_a_kill_while_receiving_segmenting_or_sending_loses_nothing(tmp_path):
    files, output = new_study(tmp_path / "study"), tmp_path / "node"
    with FakePacs().running() as pacs:
        options = ("--min-free-gb=0", "--export=seg,rtstruct", f"--send={pacs.address}")
        with listening(output, *options) as node, node.storescu(*files) as sender:
            confirmed = 0
            for line in sender.stdout:
                confirmed += "Received Store Response (Success)" in line
                if confirmed == 7:
                    node.kill()
        stored = {dcmread(path).SOPInstanceUID for path in output.glob("received/*/*.dcm")}
        assert confirmed >= 7 and stored >= {dcmread(path).SOPInstanceUID for path in files[:confirmed]}

        with listening(output, *options) as node:
            node.receive(files[confirmed - 1 :])
        with listening(output, *options, "--quiet-seconds=0.01") as node:
            time.sleep(0.5)

        def kill_unconfirmed(dataset):
            if dataset.Modality == "RTSTRUCT":
                eventually(lambda: nodes)[0].process.kill()
            return 0

        nodes, pacs.answer = [], kill_unconfirmed
        with listening(output, *options, "--quiet-seconds=0.01") as node:
            nodes.append(node)
            eventually(lambda: node.process.poll() is not None)
        pacs.answer = lambda dataset: 0
        with listening(output, *options, "--quiet-seconds=0.01") as node:
            node.until("sent the automatic result")

    # The object whose confirmation was lost comes twice, with one UID.
    assert [one.Modality for one in pacs.of(files)] == ["SEG", "RTSTRUCT", "RTSTRUCT"]
    assert len({one.SOPInstanceUID for one in pacs.received}) == 2
    (row,) = open_batch(output).cases()
    assert open_batch(output).load(row["case"]).result.scan.dicom.series.study[0] == study_tags(files)["PatientID"]
    assert len(list(output.glob("received/*/*.dcm"))) == len(files)


@pytest.mark.slow
@not_on_windows("Windows cannot ask another process to end")
def test_a_request_to_stop_is_no_failure_and_leaves_no_scratch_file(tmp_path):
    with listening(tmp_path) as node:
        node.process.terminate()
        assert node.process.wait() == 0
    assert "Not listening since" in (tmp_path / "index.html").read_text("utf-8")
    assert list(tmp_path.rglob(".partial-*")) == []


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--send=PACS", "AE@HOST:PORT"),
        ("--allow=MR1@scanner", "not an IP address"),
        ("--tls-key=key.pem", "--tls-cert"),
        ("--export=fax", "no export 'fax'"),
        ("--quiet-seconds=-1", "quiet period"),
        ("--timeout=0", "time allowed"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_written(option, cause, tmp_path, capsys):
    assert main(["listen", "-o", str(tmp_path / "node"), "--port=0", option]) == 1
    assert cause in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []
