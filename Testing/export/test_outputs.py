import errno
import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib import approve, with_adc, with_psa
from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.export import outputs as export
from ProstateSegmentationLib.export.outputs import Outputs
from ProstateSegmentationLib.export.surfaces import surface
from ProstateSegmentationLib.structures import ZONES
from Testing.dicom_results import flat_adc, with_regions
from Testing.dicom_series import write_series
from Testing.images import assert_same
from Testing.shapes import ellipsoid, lopsided_zones, result_of, scan_of


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder, zones = tmp_path_factory.mktemp("series"), lopsided_zones()
    write_series(scan_of(zones), folder)
    return result_of(zones, folder)


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def test_images_are_written_on_the_scans_grid_and_zones_follow_an_edited_gland(result, tmp_path):
    edited = replace(result, gland=sitk.Resample(ellipsoid(), result.gland, interpolator=sitk.sitkNearestNeighbor))
    Outputs(tmp_path / "g.nii.gz", tmp_path / "z.seg.nrrd", tmp_path / "l.mha").write(edited)
    assert_same(sitk.ReadImage(tmp_path / "g.nii.gz"), edited.gland)
    assert_same(sitk.ReadImage(tmp_path / "z.seg.nrrd") != 0, edited.gland)
    assert_same(sitk.ReadImage(tmp_path / "l.mha"), result.likelihood)
    assert len(contents(tmp_path)) == 3


@pytest.mark.parametrize(("approved_psa", "review"), [(None, "approved"), (6.5, "approved"), (65, "automatic")])
def test_only_the_psa_that_was_approved_or_a_first_one_keeps_the_approval(result, tmp_path, approved_psa, review):
    approved = approve(with_psa(result, approved_psa), "Dr Who")
    findings = Outputs(reports=tmp_path / "r.json", psa=6.5).write(approved)
    facts = json.loads((tmp_path / "r.json").read_bytes())
    assert (facts["psa"], facts["review"], findings.result.review) == (6.5, review, review)
    if review == "approved":
        assert (facts["reader"], facts["approved_at"], facts["warnings"]) == ("Dr Who", approved.approved_at, [])
    else:
        assert (facts["approved_at"], facts["warnings"][0]["code"]) == (None, "approval_withdrawn")


def test_only_the_adc_map_that_was_approved_keeps_the_approval(result):
    seen, unseen = (flat_adc(result, value) for value in (900, 1900))
    approved = approve(with_adc(with_regions(result), seen))
    for adc, review, mean in ((None, "approved", 900), (seen, "approved", 900), (unseen, "automatic", 1900)):
        findings = Outputs(adc=adc).write(approved)
        assert (findings.review, findings.lesions[0].adc_mean) == (review, mean)
        assert ("approval_withdrawn" in [flag.code for flag in findings.warnings]) == (adc is unseen)


def test_a_second_export_takes_the_firsts_pictures_but_its_own_heading_and_psa(result, tmp_path):
    first = Outputs(reports=tmp_path / "a.html", case="J. Doe").write(with_psa(result, 5))
    second = Outputs(reports=tmp_path / "b.html").write(first)
    assert second.sections[0] is first.sections[0] and "J. Doe" not in (tmp_path / "b.html").read_text("utf-8")
    Outputs(reports=tmp_path / "c.html", psa=7.25).write(first)
    assert "7.25 ng/mL" in (tmp_path / "c.html").read_text("utf-8")


def test_formats_that_share_a_keyword_are_written_together(result, tmp_path):
    Outputs.in_folder(["nrrd", "nifti"], tmp_path, "a").write(result)
    assert sorted(contents(tmp_path)) == ["a-zones.nii.gz", "a-zones.seg.nrrd", "a.nii.gz", "a.seg.nrrd"]


def test_a_sector_map_without_zones_is_said_to_be_geometric(result, tmp_path):
    findings = Outputs(sectors=tmp_path / "s.nii").write(replace(result, zones=None))
    assert [flag.code for flag in findings.warnings] == ["geometric_sectors"]


def in_slicer(node_class, path):
    """A node read by Slicer's own storage code, with the scene that keeps it alive."""
    slicer = pytest.importorskip("slicer", reason="slicer-core is not installed")
    scene = slicer.vtkMRMLScene()
    node = scene.AddNewNodeByClass(node_class)
    storage = scene.AddNode(node.CreateDefaultStorageNode())
    storage.SetFileName(str(path))
    if node_class == "vtkMRMLModelNode":
        storage.SetCoordinateSystem(storage.CoordinateSystemRAS)  # Only the file's own header can put this right.
    assert storage.ReadData(node)
    return node, scene


def test_slicer_loads_the_stl_in_place(result, tmp_path):
    Outputs(surface=tmp_path / "gland.stl").write(result)
    node, _scene = in_slicer("vtkMRMLModelNode", tmp_path / "gland.stl")
    vertices, triangles = surface(result.gland)
    ras = vertices * [-1, -1, 1]
    assert node.GetPolyData().GetBounds() == pytest.approx(np.ravel([ras.min(0), ras.max(0)], "F"), abs=1e-3)
    assert node.GetPolyData().GetNumberOfPolys() == len(triangles)


@pytest.mark.parametrize("order", ["LPS", "RPS", "ASL"])
def test_slicer_loads_the_named_segments_in_place(tmp_path, order):
    result = result_of(sitk.DICOMOrient(lopsided_zones(), order))
    Outputs(zones=tmp_path / "zones.seg.nrrd").write(result)
    node, _scene = in_slicer("vtkMRMLSegmentationNode", tmp_path / "zones.seg.nrrd")
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkCommonCore import reference
    from vtkmodules.vtkCommonMath import vtkMatrix4x4

    assert node.GetSegmentation().GetNumberOfSegments() == 2
    for number, zone in enumerate(ZONES):
        segment, entry, to_ras = node.GetSegmentation().GetNthSegment(number), reference(""), vtkMatrix4x4()
        segment.GetTag("TerminologyEntry", entry)
        assert segment.GetName() == zone.name and f"~SCT^{zone.code}^" in str(entry)
        assert np.multiply(segment.GetColor(), 255) == pytest.approx(zone.rgb, abs=0.01)
        labels = segment.GetRepresentation("Binary labelmap")
        labels.GetImageToWorldMatrix(to_ras)
        voxels = vtk_to_numpy(labels.GetPointData().GetScalars()).reshape(labels.GetDimensions()[::-1])
        index = np.argwhere(voxels == segment.GetLabelValue())[:, ::-1] + labels.GetExtent()[::2]
        shapes = sitk.LabelShapeStatisticsImageFilter()
        shapes.Execute(result.zones)
        assert len(index) == shapes.GetNumberOfPixels(zone.label)
        centre = np.multiply(to_ras.MultiplyDoublePoint([*index.mean(axis=0), 1])[:3], [-1, -1, 1])
        assert centre == pytest.approx(shapes.GetCentroid(zone.label), abs=1e-3)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"gland": "a.txt"}, "end the name"),
        ({"surface": "a.obj"}, r"\.stl"),
        ({"reports": ["a.doc"]}, r"\.json or \.html"),
        ({"dicom_seg": "a.nii.gz"}, r"\.dcm"),
        ({"likelihood": "a.seg.nrrd"}, "not a segmentation"),
        ({"surface": "missing/a.stl"}, "does not exist"),
        ({"rtstruct": "."}, "is a folder"),
        ({"surface": "a" * 300 + ".stl"}, "Cannot write"),
        ({"gland": "a.nrrd", "zones": "./A.NRRD"}, "Two outputs"),
        ({"gland": "a.nrrd", "psa": -2}, "PSA"),
    ],
)
def test_a_request_that_cannot_work_is_refused_before_the_work(result, tmp_path, monkeypatch, files, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        Outputs(**files).check(result.scan)
    assert not contents(tmp_path)


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_an_output_that_is_an_input_is_refused_under_any_name(result, tmp_path, link):
    if link is os.symlink and os.name == "nt":
        pytest.skip("making a link needs a privilege")
    scan = output = tmp_path / "t2.nii.gz"
    scan.write_bytes(b"scan")
    if link:
        link(scan, output := tmp_path / "link.nii.gz")
    with pytest.raises(InputError, match="one of the inputs"):
        Outputs(output).check(result.scan, [scan])


def test_missing_zones_are_refused_and_nothing_is_written(result, tmp_path):
    with pytest.raises(InputError, match="no zones"):
        Outputs(tmp_path / "g.nrrd", tmp_path / "z.nrrd").write(replace(result, zones=None))
    assert not contents(tmp_path)


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), InputError), (KeyboardInterrupt, KeyboardInterrupt)],
)
def test_a_failure_or_cancel_in_the_last_file_leaves_all_earlier_files(result, tmp_path, monkeypatch, failure, raised):
    def fail(*_):
        raise failure

    monkeypatch.setattr(export.Report, "facts", fail)
    (tmp_path / "g.nrrd").write_bytes(b"earlier")
    with pytest.raises(raised):
        Outputs(tmp_path / "g.nrrd", surface=tmp_path / "s.stl", reports=[tmp_path / "r.json"]).write(result)
    assert contents(tmp_path) == {"g.nrrd": b"earlier"}


@pytest.mark.parametrize(
    ("kind", "name"),
    [("gland", "a.nii"), ("zones", "a.seg.nrrd"), ("surface", "a.stl"), ("dicom_seg", "a.dcm"), ("rtstruct", "a.dcm"),
     ("reports", "a.json"), ("reports", "a.html"), ("reports", "a.pdf")],
)  # fmt: skip
def test_a_disk_that_fills_mid_file_leaves_the_earlier_file(result, tmp_path, monkeypatch, kind, name):
    resource = pytest.importorskip("resource")
    # A module that is first imported under the limit would leave a truncated .pyc.
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    path, limits = tmp_path / name, resource.getrlimit(resource.RLIMIT_FSIZE)
    path.write_bytes(b"earlier")
    resource.setrlimit(resource.RLIMIT_FSIZE, (1200, limits[1]))
    try:
        with pytest.raises(InputError) as refusal:
            Outputs(**{kind: [path] if kind == "reports" else path}).write(result)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert str(refusal.value).startswith(f"Cannot write {path} (") and "\n" not in str(refusal.value)
    assert contents(tmp_path) == {name: b"earlier"}


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_kill_while_writing_leaves_the_earlier_files(tmp_path):
    script = """
import os, signal, sys
from ProstateSegmentationLib.export import outputs, writer
from Testing.shapes import lopsided_zones, result_of
writer.stl = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
outputs.Outputs(sys.argv[1], surface=sys.argv[2]).write(result_of(lopsided_zones()))
"""
    (tmp_path / "g.nrrd").write_bytes(b"earlier")
    command = [sys.executable, "-c", script, tmp_path / "g.nrrd", tmp_path / "s.stl"]
    assert subprocess.run(command, cwd=Path(__file__).parents[2]).returncode == -signal.SIGKILL
    assert {name: data for name, data in contents(tmp_path).items() if name[0] != "."} == {"g.nrrd": b"earlier"}
