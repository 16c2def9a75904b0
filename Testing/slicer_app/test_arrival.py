"""A real study goes from the scanner to the PACS, and is approved in a real Slicer."""

import pytest
from pydicom import dcmread

pytest.importorskip("pynetdicom")

from Testing.dicom_tools import running_orthanc
from Testing.node.command import listening
from Testing.node.peers import LOOPBACK, reserved_port
from Testing.real_scans import DATA, needs_real_scans
from Testing.slicer_app import launch


@pytest.mark.slow
@launch.needs_slicer
@needs_real_scans
def test_what_the_reader_approves_in_the_panel_reaches_the_pacs(tmp_path):
    files = sorted(path for path in (DATA / "dicom/study").rglob("*") if path.is_file())
    with reserved_port() as holder:
        port = holder.getsockname()[1]
    (tmp_path / "orthanc").mkdir()
    options = ("--quiet-seconds=3", "--min-free-gb=0", f"--send=ORTHANC@{LOOPBACK}:{port}")
    with (
        running_orthanc(tmp_path / "orthanc", port, ["PROSTATE"]) as pacs,
        listening(tmp_path / "node", *options) as node,
    ):
        node.receive(files)
        node.until("sent the automatic result")
        code, output = launch.run("arrival.approve", tmp_path)
        assert code == 0, output[-6000:]
        node.until("sent the approved result")
        objects = pacs.fetch(dcmread(files[0]).StudyInstanceUID, tmp_path / "fetched")
    approved = {one.Modality: one for one in map(dcmread, objects.values()) if "approved" in one.SeriesDescription}
    assert approved.keys() == {"SEG", "RTSTRUCT", "SR", "OT"}
    structures = approved["RTSTRUCT"]
    assert structures.ApprovalStatus == "APPROVED" and "Ada" in str(structures.ReviewerName)
    assert structures.StructureSetROISequence[-1].ROIName == "Lesion 1"
