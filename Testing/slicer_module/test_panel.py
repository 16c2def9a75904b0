"""The panel's sections."""

import json

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.parameters import DECLARATIONS, METHODS, Parameters
from Testing.dicom_series import write_series

pytestmark = pytest.mark.slow


def in_red_view(user, point_ras):
    """How far a point is from the plane of the axial view."""
    matrix = user.app.layout.logics["Red"].GetSliceNode().GetSliceToRAS()
    normal, origin = (np.array([matrix.GetElement(row, column) for row in range(3)]) for column in (2, 3))
    return abs((point_ras - origin) @ normal) < 0.01


def test_at_first_there_is_one_thing_to_do(user):
    panel = user.panel
    assert not (panel.scan.segment.enabled or panel.result.widget.visible or panel.export.widget.visible)
    assert all(part.widget.collapsed for part in (panel.correction, panel.library, panel.cohort, panel.advanced))
    user.press(panel.scan.demo)
    assert "synthetic" in panel.scan.activity.message.text and panel.scan.segment.enabled
    picture = np.asarray(user.app.layout.render("Red"))
    assert ((picture > 10) & (picture < 250)).mean() > 0.5


def test_doubts_are_shown_with_jumps_to_the_slices(user, quick, scans, small_scan, volume):
    quick.behave("doubt")
    user.press(user.panel.scan.segment)
    result = user.panel.result
    assert result.quality.text.startswith("DOUBTFUL") and "unlike <b>any</b> atlas" in result.notes.text
    assert [jump.text for jump in result.slices if jump.visible] == ["Slice 6", "Slice 15"]
    user.click(result.slices[1])
    for corner in ((0, 0, 14), (70, 0, 14), (0, 60, 14)):
        assert in_red_view(user, scans.FLIP * small_scan.image.TransformIndexToPhysicalPoint(corner))


def test_each_size_jumps_to_its_line(user, slicer, outline):
    assert not any(line.GetDisplayVisibility() for line in outline.lines.values())
    user.click(user.panel.measurements.lines["width"])
    assert user.panel.measurements.show_lines.checked
    assert all(in_red_view(user, end) for end in slicer.util.arrayFromMarkupsControlPoints(outline.lines["width"]))
    for name, line in outline.lines.items():
        assert line.GetDisplayVisibility()
        assert line.GetLineLengthWorld() == pytest.approx(outline.measurements[f"{name}_mm"])
    user.click(user.panel.measurements.show_lines)
    assert not any(line.GetDisplayVisibility() for line in outline.lines.values())


def test_nothing_of_one_patient_carries_over_to_the_next(user, quick, scans, small_scan, outline):
    panel = user.panel
    user.type(panel.measurements.psa, "high")
    assert "must be a number" in panel.measurements.density.text
    user.type(panel.measurements.psa, "8")
    user.draw_curve(scans.edge_points(small_scan.gland, 10))
    second = scans.load_volume(small_scan.path, "Next patient")
    user.pick(panel.scan.selector, "Next patient")
    assert not panel.result.widget.visible and not any(
        node.GetDisplayVisibility() for node in outline.nodes if node is not outline.labelmap
    )
    assert user.app.layout.logics["Red"].GetSliceCompositeNode().GetBackgroundVolumeID() == second.GetID()
    user.press(panel.scan.segment)
    assert quick.received()["curves"] is None and panel.measurements.psa.text == panel.measurements.density.text == ""
    user.pick(panel.scan.selector, "T2")
    assert (
        panel.measurements.psa.text == "8"
        and panel.correction.undo.enabled
        and outline.curves[0].GetDisplayVisibility()
    )


def test_an_automatic_outline_leads_with_ranges_and_is_never_called_good(user, outline):
    result, size = user.panel.result, user.logic.measure(outline, psa=6)
    user.type(user.panel.measurements.psa, "6")
    assert result.volume.text == "Volume {:.1f} mL (likely {:.0f} to {:.0f} mL)".format(
        size.volume_ml, *size.volume_range_ml
    )
    assert "(likely {:.3f} to {:.3f})".format(*size.psa_density_range) in user.panel.measurements.density.text
    assert result.quality.text == "Automatic outline, not yet checked."
    assert user.tint(result.quality) == "plain"


def test_a_gland_that_is_cut_off_shows_a_lower_bound_and_no_density(user, scans, small_scan, tmp_path):
    sitk.WriteImage(small_scan.image[:, :, :11], tmp_path / "half.nrrd")
    sitk.WriteImage(small_scan.gland[:, :, :11], tmp_path / "gland.nrrd")
    scans.load_volume(tmp_path / "half.nrrd")
    scans.load_labelmap(tmp_path / "gland.nrrd")
    user.press(user.panel.scan.use)
    result = user.panel.result
    user.type(user.panel.measurements.psa, "6")
    user.press(user.panel.approval.approve)
    assert result.volume.text.startswith("Volume at least") and user.panel.measurements.ellipsoid.text.startswith(
        "at least"
    )
    assert user.panel.measurements.density.text.startswith("no density") and result.quality.text.startswith("DOUBTFUL")
    assert user.logic.measure(user.panel.outline, 6).psa_density is None


def test_the_parameters_come_from_the_declarations(user):
    user.expand(user.panel.library)
    controls = user.panel.advanced.form.controls | user.panel.fusion.form.controls
    user.click(controls["level_set"])
    for method in METHODS:
        user.pick(controls["method"], method)
        for declaration in DECLARATIONS:
            control = controls[declaration.name]
            assert control.enabled == (method in declaration.methods)
            assert declaration.help in control.toolTip
            if type(declaration.default) is int:
                assert (control.minimum, control.maximum) == (declaration.minimum, declaration.maximum)
    user.click(controls["level_set"])
    assert not controls["level_set_step"].enabled


def test_parameters_follow_the_preset_reach_the_run_and_reset(user, quick, volume):
    advanced, fusion, scan = user.panel.advanced, user.panel.fusion, user.panel.scan
    controls = advanced.form.controls | fusion.form.controls
    user.expand(user.panel.library)
    user.pick(controls["preset"], "paper")
    published = Parameters(preset="paper")
    assert (controls["window"].value, float(controls["gamma_i"].text)) == (15, published.gamma_i)
    user.type(controls["lambda_"], "7")
    assert "from 0 to 1" in fusion.form.problem.text
    user.press(scan.segment)
    assert "from 0 to 1" in scan.activity.message.text and not user.panel.outline
    user.type(controls["lambda_"], "2,5e-3")
    user.type(controls["window"], "11")
    user.press(scan.segment)
    assert quick.received()["parameters"] == Parameters(preset="paper", lambda_=0.0025, window=11).as_dict()
    assert advanced.widget.text == "Advanced (changed)"
    user.click(advanced.reset)
    user.press(scan.segment)
    assert quick.received()["parameters"] == Parameters().as_dict() and advanced.widget.text == "Advanced"


def test_the_edited_outline_is_exported_and_nothing_is_overwritten(user, slicer, scans, outline, tmp_path):
    export = user.panel.export
    user.expand(export)
    assert not export.formats["seg"].enabled and not export.formats["rtstruct"].enabled
    user.type(user.panel.measurements.psa, "5")
    user.click(export.formats["stl"])
    scans.paint(outline, slice(0, 8), erase=True)
    user.press(export.export, tmp_path)
    endings = (".html", ".json", ".seg.nrrd", "-zones.seg.nrrd", ".stl")
    assert {path.name for path in tmp_path.iterdir()} == {f"T2-prostate{ending}" for ending in endings}
    loaded = scans.load_segmentation(tmp_path / "T2-prostate.seg.nrrd")
    gland = loaded.GetSegmentation().GetSegmentIdBySegmentName("Prostate")
    written = slicer.util.arrayFromSegmentBinaryLabelmap(loaded, gland, outline.volume)
    assert np.array_equal(written, scans.segment_voxels(outline)) and not written[:8].any()
    report = json.loads((tmp_path / "T2-prostate.json").read_text())
    assert report["corrected"] and report["psa_density"] == pytest.approx(5 / outline.measurements["volume_ml"])
    user.click(export.formats["report"])
    user.press(export.export, tmp_path)
    assert (tmp_path / "T2-prostate-2.stl").exists() and not (tmp_path / "T2-prostate-2.html").exists()


def test_a_preset_ticks_its_formats_and_one_that_needs_dicom_waits_for_it(user, scans, small_scan, outline, tmp_path):
    export = user.panel.export

    def ticked():
        return {key for key, box in export.formats.items() if box.checked}

    user.click(export.presets["planning"])
    assert ticked() == {"pdf", "stl"} and export.presets["planning"].checked and not export.presets["pacs"].enabled
    scans.load_dicom(user.app, write_series(small_scan.image, tmp_path), "From DICOM")
    user.pick(user.panel.scan.selector, "From DICOM")
    user.press(user.panel.scan.segment)
    user.click(export.show_patient)
    assert ticked() == {"pdf", "stl", "rtstruct"} and export.show_patient.checked
    user.click(export.formats["sr"])
    assert not any(preset.checked for preset in export.presets.values())
    user.click(export.presets["pacs"])
    assert ticked() == {"seg", "sr", "pages"}
    user.pick(user.panel.scan.selector, "T2")
    user.pick(user.panel.scan.selector, "From DICOM")
    user.expand(export)
    assert not export.show_patient.checked


def test_added_segments_are_exported_under_a_case_name_and_leave_the_gland_alone(user, scans, outline, tmp_path):
    export, volume_ml, segments = (
        user.panel.export,
        outline.measurements["volume_ml"],
        outline.segmentation.GetSegmentation(),
    )
    for name in ("Lesion 1", "Margin 5 mm", "Forgotten"):
        segments.AddEmptySegment(name, name)
    scans.paint(outline, np.s_[10, 28:34, 30:36], "Lesion 1")
    scans.paint(outline, np.s_[3:17, 10:54, 10:62], "Margin 5 mm")
    segments.GetSegment("Lesion 1").SetTag("PI-RADS", "4")
    user.expand(export)
    user.type(export.case, "Case <7>")
    user.click(export.formats["nifti"])
    user.press(export.export, tmp_path)
    assert (
        "Forgotten" in export.activity.message.text
        and "Case-7-prostate-Lesion_1.nii.gz" in export.activity.message.text
    )
    report = json.loads((tmp_path / "Case-7-prostate.json").read_text())
    assert (report["case"], report["review"], report["volume_ml"]) == (
        "Case <7>",
        "automatic",
        pytest.approx(volume_ml),
    )
    assert [(lesion["name"], lesion["category"]) for lesion in report["lesions"]] == [("Lesion 1", 4)]
    for ending, name in (("", "Prostate"), ("-Lesion_1", "Lesion 1"), ("-Margin_5_mm", "Margin 5 mm")):
        written = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / f"Case-7-prostate{ending}.nii.gz"))
        assert np.array_equal(written, scans.segment_voxels(outline, name))
    loaded = scans.load_segmentation(tmp_path / "Case-7-prostate.seg.nrrd").GetSegmentation()
    names = {loaded.GetNthSegment(n).GetName() for n in range(loaded.GetNumberOfSegments())}
    assert names == {"Prostate", "Peripheral zone", "Transition zone", "Lesion 1", "Margin 5 mm"}


def test_a_term_from_slicers_picker_codes_a_segment_whose_name_says_nothing(outline):
    segments = outline.segmentation.GetSegmentation()
    entry = "Any list~SCT^49755003^Morphologically Altered Structure~SCT^4147007^Mass~^^~Any list~^^~^^"
    segments.GetSegment(segments.AddEmptySegment("", "Spot")).SetTerminology(entry)
    segments.AddEmptySegment("", "Plain")
    spot, plain = (region.structure for region in outline.result().regions)
    assert (spot.name, spot.code, spot.is_lesion, plain.meaning) == ("Spot", "4147007", True, "Tissue")


def test_dicom_exports_lie_on_the_series_whatever_the_volumes_voxel_order(user, slicer, scans, small_scan, tmp_path):
    files = write_series(small_scan.image, tmp_path / "series")
    volume, export = scans.load_dicom(user.app, files), user.panel.export
    import vtk

    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    volume.ReverseSliceOrder(volume.GetImageData(), matrix)
    volume.SetIJKToRASMatrix(matrix)
    user.press(user.panel.scan.segment)
    scans.paint(user.panel.outline, slice(0, 8), erase=True)
    user.expand(export)
    for kind in ("seg", "rtstruct"):
        user.click(export.formats[kind])
    user.press(export.export, tmp_path)

    used = np.flatnonzero(scans.segment_voxels(user.panel.outline)[::-1].any(axis=(1, 2)))
    contours = pydicom.dcmread(tmp_path / "T2-prostate.rtstruct.dcm").ROIContourSequence[0].ContourSequence
    referenced = {contour.ContourImageSequence[0].ReferencedSOPInstanceUID for contour in contours}
    assert referenced == {pydicom.dcmread(files[index]).SOPInstanceUID for index in used}
    assert pydicom.dcmread(tmp_path / "T2-prostate.seg.dcm").Modality == "SEG"
    assert json.loads((tmp_path / "T2-prostate.json").read_text())["review_slices"] == [19 - 5, 19 - 14]

    volume.SetOrigin(np.add(volume.GetOrigin(), 1))
    user.press(export.export, tmp_path)
    assert "moved, cropped or resampled" in export.activity.message.text


def test_a_dicom_header_of_another_contrast_makes_the_result_doubtful(user, scans, small_scan, tmp_path):
    tags = {"SeriesDescription": "ep2d_diff_ADC", "ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "ADC"]}
    scans.load_dicom(user.app, write_series(small_scan.image, tmp_path, **tags))
    user.press(user.panel.scan.segment)
    assert [flag["code"] for flag in user.panel.outline.record["flags"]] == ["other_contrast"]
