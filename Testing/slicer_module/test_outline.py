"""The nodes of a result: brush edits, transforms, and saving."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import ProstateSegmentationLib as psl
from ProstateSegmentationLib import structures as terminology

pytestmark = pytest.mark.slow
VOXEL_ML = 3.5 * 1.5 * 1.5 / 1000


def add_transform(slicer, kind):
    import vtk

    if kind == "linear":
        transform = vtk.vtkTransform()
        transform.Translate(30, -20, 12)
        transform.RotateWXYZ(25, 1, 2, 3)
    else:
        source, target, transform = vtk.vtkPoints(), vtk.vtkPoints(), vtk.vtkThinPlateSplineTransform()
        random = np.random.default_rng(0)
        for corner in np.indices((2, 2, 2)).reshape(3, -1).T * 140 - 70:
            source.InsertNextPoint(corner)
            target.InsertNextPoint(corner + random.uniform(5, 25, 3))
        transform.SetSourceLandmarks(source)
        transform.SetTargetLandmarks(target)
        transform.SetBasisToR()
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    node.SetAndObserveTransformToParent(transform)
    return node


def test_the_segments_carry_terms_that_slicer_finds_in_the_terminology_file(slicer, outline):
    logic, segments = slicer.modules.terminologies.logic(), outline.segmentation.GetSegmentation()
    for index, structure in enumerate((terminology.GLAND, *terminology.ZONES)):
        entry, segment = slicer.vtkSlicerTerminologyEntry(), segments.GetNthSegment(index)
        assert logic.DeserializeTerminologyEntry(segment.GetTerminology(), entry)
        category, kind = slicer.vtkSlicerTerminologyCategory(), slicer.vtkSlicerTerminologyType()
        assert logic.GetNthCategoryInTerminology(entry.GetTerminologyContextName(), 0, category)
        assert logic.GetNthTypeInTerminologyCategory(terminology.CONTEXT, category, index, kind)
        assert kind.GetCodeValue() == entry.GetTypeObject().GetCodeValue() == structure.code
        assert (kind.GetCodeMeaning(), kind.GetRecommendedDisplayRGBValue()) == (structure.meaning, structure.rgb)


def test_the_terminology_file_is_the_table_of_structures_and_sorts_after_slicers_own(host, slicer):
    text = (Path(host.module.__file__).parent / "Resources" / "ProstateSegmentation.term.json").read_text()
    name, (category,) = (
        json.loads(text)["SegmentationCategoryTypeContextName"],
        json.loads(text)["SegmentationCodes"]["Category"],
    )
    assert name == terminology.CONTEXT and (category["CodeValue"], category["CodeMeaning"]) == terminology.ANATOMY
    assert [
        (one["3dSlicerLabel"], one["CodeValue"], one["CodeMeaning"], tuple(one["recommendedDisplayRGBValue"]))
        for one in category["Type"]
    ] == [structure[:4] for structure in (terminology.GLAND, *terminology.ZONES)]
    # Slicer searches its terminologies in the order of their names, and its picker opens on the first with the term.
    assert name > "Segmentation category and type - DICOM master list"
    assert name > "Segmentation category and type - 3D Slicer General Anatomy list"


def test_the_outline_does_not_tint_the_tissue(user, outline):
    pixels = np.asarray(user.app.layout.render("Red")).astype(int)
    coloured = np.ptp(pixels, axis=2) > 3
    assert 0.005 < coloured.mean() < 0.04


def test_the_window_is_set_for_the_gland_unless_the_user_has_set_it(user, slicer, volume):
    voxels, display = slicer.util.arrayFromVolume(volume).copy(), volume.GetDisplayNode()
    brightest = int(voxels.max())
    voxels[:, :, :2] = 5 * brightest
    slicer.util.updateVolumeFromArray(volume, voxels)
    user.press(user.panel.scan.segment)
    assert 0.5 * brightest < display.GetWindowLevelMax() <= brightest
    display.SetWindowLevelMinMax(3, 4)
    user.press(user.panel.scan.segment)
    assert display.GetWindowLevelMax() == 4


def test_the_nodes_share_a_folder_beside_the_volume_even_after_a_stroke(user, slicer, scans, volume):
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    study = hierarchy.CreateStudyItem(hierarchy.GetSceneItemID(), "Study")
    hierarchy.SetItemParent(hierarchy.GetItemByDataNode(volume), study)
    outline = user.logic.process(volume, likelihood=True)
    scans.paint(outline, 5, erase=True)
    user.wait()
    (folder,) = {hierarchy.GetItemParent(hierarchy.GetItemByDataNode(node)) for node in outline.nodes}
    assert hierarchy.GetItemParent(folder) == study and hierarchy.GetNumberOfItemChildren(folder) == 7
    assert hierarchy.GetItemName(folder) == outline.segmentation.GetName()
    assert outline.segmentation.GetName().startswith("T2 prostate ")


def test_measurements_lines_labelmap_and_model_follow_edits(user, slicer, scans, outline):
    panel, before = user.panel, outline.measurements
    user.type(panel.measurements.psa, "6,5")
    user.click(panel.correction.edit)
    editor = user.app.editor.mrmlSegmentEditorNode()
    assert editor.GetSegmentationNode() is outline.segmentation and editor.GetSourceVolumeNode() is outline.volume
    assert (editor.GetSelectedSegmentID(), editor.GetOverwriteMode()) == ("Prostate", editor.OverwriteNone)

    zone = scans.segment_voxels(outline, "Peripheral_zone")
    scans.paint(outline, np.s_[:, :, 45:], erase=True)
    user.wait()
    gland = scans.segment_voxels(outline)
    assert np.array_equal(slicer.util.arrayFromVolume(outline.labelmap), gland)
    assert (scans.voxels_inside(outline.model, outline.volume) != gland).sum() < 0.06 * gland.sum()
    width = outline.lines["width"].GetLineLengthWorld()
    assert width == pytest.approx(1.5 * gland.sum(axis=2).max()) and width < before["width_mm"] - 10
    assert np.array_equal(scans.segment_voxels(outline, "Peripheral_zone"), zone), "no segment changes under the brush"

    user.app.select_module("ProstateSegmentation")
    user.wait()
    assert np.array_equal(scans.segment_voxels(outline, "Peripheral_zone"), zone & gland)
    assert panel.result.volume.text.startswith(f"Volume {gland.sum() * VOXEL_ML:.1f} mL (likely")
    assert panel.measurements.lines["width"].text == f"Width {width:.0f} mm"
    assert f"density {6.5 / (gland.sum() * VOXEL_ML):.3f}" in panel.measurements.density.text
    assert outline.review == "corrected" and "not yet approved" in panel.result.quality.text


def test_the_figures_follow_undo_and_redo_in_segment_editor(user, slicer, scans, outline):
    def shown():
        user.wait()
        voxels = slicer.util.arrayFromVolume(outline.labelmap).sum()
        return voxels, outline.model.GetPolyData().GetBounds(), user.panel.result.volume.text, outline.review

    automatic = shown()
    user.click(user.panel.correction.edit)
    scans.paint(outline, slice(0, 9), erase=True)
    erased = shown()
    assert erased[0] < 0.7 * automatic[0] and erased[2].startswith(f"Volume {erased[0] * VOXEL_ML:.1f} mL")
    user.app.editor.logic.Undo()
    assert shown() == automatic and outline.review == "automatic"
    user.app.editor.logic.Redo()
    assert shown() == erased


def test_a_painted_zone_wins_over_the_other_and_extends_the_gland(user, scans, outline):
    peripheral, stroke = scans.segment_voxels(outline, "Peripheral_zone"), np.s_[10, 30:52, 34:38]
    assert peripheral[stroke].any() and not scans.segment_voxels(outline)[stroke].all()
    scans.paint(outline, stroke, "Transition_zone")
    user.wait()
    peripheral[stroke] = False
    assert np.array_equal(scans.segment_voxels(outline, "Peripheral_zone"), peripheral)
    assert np.array_equal(scans.segment_voxels(outline, "Transition_zone"), scans.segment_voxels(outline) & ~peripheral)
    assert scans.segment_voxels(outline)[stroke].all()


def test_deleting_a_zone_leaves_the_gland_and_deleting_the_gland_leaves_no_figures(user, slicer, outline, tmp_path):
    panel, volume_ml = user.panel, outline.measurements["volume_ml"]
    outline.segmentation.RemoveSegment("Peripheral_zone")
    user.wait()
    assert panel.measurements.zones.text == "not available" and outline.measurements["volume_ml"] == volume_ml
    outline.segmentation.RemoveSegment("Prostate")
    user.wait()
    assert not panel.result.volume.visible and "empty or deleted" in panel.result.quality.text
    assert (
        not slicer.util.arrayFromVolume(outline.labelmap).any() and not outline.model.GetPolyData().GetNumberOfCells()
    )
    user.expand(panel.export)
    user.press(panel.export.export, tmp_path)
    assert "empty or deleted" in panel.export.activity.message.text and not list(tmp_path.iterdir())


def test_a_result_survives_the_deletion_of_its_other_nodes(user, slicer, scans, outline):
    for node in outline.nodes[1:]:
        slicer.mrmlScene.RemoveNode(node)
    scans.paint(outline, slice(0, 8), erase=True)
    user.press(user.panel.measurements.lines["width"])
    assert outline.measurements["volume_ml"] == pytest.approx(scans.segment_voxels(outline).sum() * VOXEL_ML)
    slicer.mrmlScene.RemoveNode(outline.segmentation)
    user.wait()
    assert not user.panel.result.widget.visible


def test_a_new_run_keeps_the_edited_result(user, scans, outline):
    scans.paint(outline, slice(0, 8), erase=True)
    user.wait()
    edited = scans.segment_voxels(outline)
    user.press(user.panel.scan.segment)
    new = user.panel.outline
    assert new != outline and "earlier result is kept" in user.panel.scan.activity.message.text
    assert new.model.GetDisplayVisibility() and not outline.model.GetDisplayVisibility()
    user.pick(user.panel.result.chooser, "Run 1")
    assert user.panel.outline == outline and user.panel.result.chooser.currentText.endswith("corrected")
    assert np.array_equal(scans.segment_voxels(outline), edited) and outline.segmentation.GetDisplayVisibility()


@pytest.mark.parametrize("curve_kind", ["linear", "warp", None])
@pytest.mark.parametrize("volume_kind", ["linear", "warp"])
def test_under_transforms_all_lies_on_the_volume_as_displayed(
    user, quick, slicer, scans, small_scan, volume, volume_kind, curve_kind
):
    parent = add_transform(slicer, volume_kind)
    volume.SetAndObserveTransformNodeID(parent.GetID())
    own = scans.edge_points(small_scan.gland, 10)
    curve = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsClosedCurveNode")
    if curve_kind:
        other = add_transform(slicer, curve_kind)
        other.Inverse()
        curve.SetAndObserveTransformNodeID(other.GetID())
    for point in own:
        curve.AddControlPointWorld(*parent.GetTransformToParent().TransformDoublePoint(*point))
    user.expand(user.panel.correction)
    user.tick(user.panel.correction.curves, curve.GetName(), True)
    user.press(user.panel.scan.segment)

    (received,), outline = quick.received()["curves"], user.panel.outline
    assert np.linalg.norm(received[:, None] - scans.FLIP * own, axis=2).min(axis=0).max() < 0.01
    assert all(node.GetParentTransformNode() is parent for node in outline.nodes)
    assert np.array_equal(scans.segment_voxels(outline), slicer.util.arrayFromVolume(outline.labelmap))
    centre = user.app.layout.logics["Red"].GetSliceNode().GetSliceToRAS().MultiplyPoint((0, 0, 0, 1))[:3]
    assert np.linalg.norm(scans.displayed_voxels(outline.labelmap).mean(axis=0) - centre) < 3
    assert user.panel.measurements.transform_note.visible


@pytest.mark.parametrize("kind", ["linear", "warp"])
def test_a_result_follows_a_transform_that_is_added_and_then_hardened(user, slicer, scans, volume, outline, kind):
    parent, home = add_transform(slicer, kind), scans.displayed_voxels(outline.labelmap)
    volume.SetAndObserveTransformNodeID(parent.GetID())
    user.wait()
    moved = scans.displayed_voxels(outline.labelmap).mean(axis=0)
    assert np.linalg.norm(moved - home.mean(axis=0)) > 15 and outline.review == "automatic"
    volume.HardenTransform()
    user.wait()
    assert all(node.GetParentTransformNode() is None for node in outline.nodes)
    assert np.linalg.norm(scans.displayed_voxels(outline.labelmap).mean(axis=0) - moved) < 1
    assert np.linalg.norm(slicer.util.arrayFromModelPoints(outline.model).mean(axis=0) - moved) < 2
    assert np.array_equal(scans.segment_voxels(outline), slicer.util.arrayFromVolume(outline.labelmap))
    before, (left, right) = (
        outline.measurements["volume_ml"],
        slicer.util.arrayFromMarkupsControlPoints(outline.lines["width"]),
    )
    user.logic.refine(outline, edge_points=[right + 0.1 * (right - left)])
    assert before < outline.measurements["volume_ml"] < 1.2 * before and not outline.result().lines


def test_settings_and_results_survive_saving_and_loading(user, quick, slicer, scans, small_scan, volume, tmp_path):
    panel = user.panel
    scans.load_volume(small_scan.path, 'Second; "100%" <more>')
    user.pick(panel.scan.selector, "Second")
    user.expand(panel.advanced)
    user.type(panel.fusion.form.controls["lambda_"], "0.25")
    user.click(panel.advanced.likelihood)
    quick.behave("doubt")
    user.press(panel.scan.segment)
    user.type(panel.measurements.psa, "4.2")
    scans.paint(panel.outline, slice(0, 8), erase=True)
    edited = scans.segment_voxels(panel.outline)
    user.draw_curve(scans.edge_points(small_scan.gland, 10))

    def seen():
        labels = (
            panel.result.volume,
            panel.result.quality,
            panel.measurements.density,
            panel.fusion.form.controls["lambda_"],
        )
        outline = panel.outline
        return (
            [label.text for label in labels],
            outline.volume.GetName(),
            len(outline.nodes),
            outline.record,
        )

    before, curved = seen(), scans.segment_voxels(panel.outline)
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear(0)
    user.wait()
    assert not panel.result.widget.visible and panel.fusion.form.controls["lambda_"].text != "0.25"
    user.logic.worker.close()
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    user.wait()
    assert seen() == before

    user.press(panel.correction.undo)
    assert np.array_equal(scans.segment_voxels(panel.outline), edited)
    user.press(panel.correction.redo)
    assert np.array_equal(scans.segment_voxels(panel.outline), curved) and not np.array_equal(curved, edited)
    assert panel.outline.record["parameters"]["lambda_"] == 0.25


def test_the_surface_is_made_without_the_images_that_another_thread_measures(outline):
    from ProstateSegmentationSlicer.scene.drawing import new_surface

    result = outline.result()
    vertices, _ = new_surface(SimpleNamespace(history=result.history), None)
    np.testing.assert_allclose(vertices, psl.surface(result.gland)[0], atol=1e-3)
