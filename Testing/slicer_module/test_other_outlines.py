"""Starting from a segmentation or a labelmap that is in the scene."""

import json

import numpy as np
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.atlas.library import load_library
from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.measurement.metrics import dice

pytestmark = pytest.mark.slow


def test_an_export_loaded_again_is_measured_as_it_is_and_goes_all_the_way(
    user, slicer, scans, small_scan, outline, edge, tmp_path
):
    panel, point = user.panel, edge(10, 1.2)[0]
    assert not panel.scan.use.visible
    outline.segmentation.GetSegmentation().AddEmptySegment("Lesion", "Lesion 1")
    scans.paint(outline, np.s_[10, 28:34, 30:36], "Lesion")
    outline.segmentation.GetSegmentation().GetSegment("Lesion").SetTag("PI-RADS", "4")
    # A further structure stays one, though its name is that of a part of the gland.
    outline.segmentation.GetSegmentation().AddEmptySegment("Further", "Central zone")
    scans.paint(outline, np.s_[10, 2:8, 2:8], "Further")
    user.logic.export(outline, zones=tmp_path / "zones.seg.nrrd")
    labels, before = sitk.GetArrayFromImage(outline.result().zones), outline.measurements

    slicer.mrmlScene.Clear(0)
    scans.load_volume(small_scan.path)
    loaded = scans.load_segmentation(tmp_path / "zones.seg.nrrd")
    user.press(panel.scan.use)
    outline = panel.outline
    assert np.array_equal(sitk.GetArrayFromImage(outline.result().zones), labels) and outline.review == "corrected"
    assert outline.measurements == before | {"volume_range_ml": None} and not loaded.GetDisplayVisibility()

    user.click_edge(point)
    user.press(panel.approval.approve)
    user.press(panel.export.export, tmp_path)
    report = json.loads((tmp_path / "T2-prostate.json").read_text())
    assert report["review"] == "approved" and report["volume_ml"] > before["volume_ml"]
    assert [(lesion["name"], lesion["category"]) for lesion in report["lesions"]] == [("Lesion 1", 4)]
    user.expand(panel.library)
    atlas = user.logic.addToLibrary(outline, tmp_path / "mine.atlas")
    assert atlas in [one.id for one in load_library(tmp_path / "mine.atlas").atlases]


def test_a_labelmap_of_several_values_is_asked_about(user, scans, small_scan, volume, tmp_path):
    gland = sitk.GetArrayFromImage(small_scan.gland)
    values = sitk.GetImageFromArray(np.where(np.arange(64)[:, None] > 36, 5, 3).astype(np.uint8) * gland)
    values.CopyInformation(small_scan.gland)
    sitk.WriteImage(sitk.DICOMOrient(values, "AIR"), tmp_path / "zones.nii.gz")
    scans.load_labelmap(tmp_path / "zones.nii.gz")
    scan = user.panel.scan
    user.press(scan.use)
    assert "values 3, 5" in scan.activity.message.text and not user.panel.outline
    user.type(scan.labels, "pz=5,tz=3")
    user.press(scan.use)
    assert np.array_equal(
        scans.segment_voxels(user.panel.outline, "Peripheral_zone"), sitk.GetArrayFromImage(values) == 5
    )
    assert not scan.labels.visible


def test_a_surface_counts_where_it_is_displayed_and_is_left_as_it_is(user, slicer, scans, outline):
    import vtk

    scene, shift = slicer.mrmlScene, vtk.vtkTransform()
    surface = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    surface.SetSourceRepresentationToClosedSurface()
    with pytest.raises(InputError, match="is empty"):
        user.logic.fromOutline(outline.volume, surface)
    surface.AddSegmentFromClosedSurfaceRepresentation(outline.model.GetPolyData(), "Prostate")
    transform = scene.AddNewNodeByClass("vtkMRMLTransformNode")
    shift.Translate(6, 0, 0)
    transform.SetMatrixTransformToParent(shift.GetMatrix())
    surface.SetAndObserveTransformNodeID(transform.GetID())
    copy = user.logic.fromOutline(outline.volume, surface)
    moved = scans.displayed_voxels(copy.labelmap).mean(axis=0) - scans.displayed_voxels(outline.labelmap).mean(axis=0)
    assert moved == pytest.approx([6, 0, 0], abs=0.8) and dice(*map(scans.segment_voxels, (copy, outline))) > 0.7
    assert not surface.GetSegmentation().ContainsRepresentation("Binary labelmap")

    shift.Translate(80, 0, 0)
    transform.SetMatrixTransformToParent(shift.GetMatrix())
    with pytest.raises(InputError, match="outside"):
        user.logic.fromOutline(outline.volume, surface)
    assert len(user.logic.outlines()) == 2
