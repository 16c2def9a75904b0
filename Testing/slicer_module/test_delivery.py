"""Handing a case on: to a folder, the clipboard, Slicer's DICOM database and a PACS."""

import json

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.reading import read_scan
from Testing.dicom_series import write_series
from Testing.dicom_tools import run, running_orthanc
from Testing.real_scans import DATA, needs_real_scans

pytestmark = pytest.mark.slow
OBJECTS = ("seg", "rtstruct", "sr", "pages")


def modalities(user, study_uid):
    headers = user.app.database.headers.values()
    return {header.Modality for header in headers if header.StudyInstanceUID == study_uid}


def test_a_folder_that_cannot_be_written_is_refused_at_once(user, outline, tmp_path):
    export = user.panel.export
    (tmp_path / "forbidden").mkdir()
    user.expand(export)
    user.press(export.export, tmp_path / "forbidden")
    assert "get permission" in export.activity.message.text and export.export.enabled
    assert not list((tmp_path / "forbidden").iterdir())


def test_a_deleted_lesions_file_from_an_earlier_export_is_named(user, outline, tmp_path):
    (tmp_path / "gland-Lesion_2.stl").touch()
    (warning,) = user.logic.export(outline, surface=tmp_path / "gland.stl").warnings
    assert "gland-Lesion_2.stl is not of this export" in warning


def test_the_copied_report_is_the_exported_one(user, outline, tmp_path):
    export = user.panel.export
    user.type(user.panel.measurements.psa, "6,5")
    user.press(user.panel.approval.approve)
    user.type(export.case, "Case 7")
    user.press(export.copy)
    user.logic.export(outline, reports=tmp_path / "report.txt", psa=6.5, case="Case 7")
    text = user.app.clipboard().text()
    assert text == (tmp_path / "report.txt").read_text() == user.logic.reportText(outline, 6.5, "Case 7")
    assert "approved" in text and f"{6.5 / outline.measurements['volume_ml']:.3f}" in text


def test_the_objects_join_their_study_in_the_database_and_leave_no_scratch(user, slicer, scans, small_scan, tmp_path):
    files, export = write_series(small_scan.image, tmp_path / "series"), user.panel.export
    scans.load_dicom(user.app, files)
    user.press(user.panel.scan.segment)
    user.expand(export)
    assert not export.database.enabled
    for kind in OBJECTS:
        user.click(export.formats[kind])
    user.press(export.database)
    assert modalities(user, pydicom.dcmread(files[0]).StudyInstanceUID) == {"MR", "SEG", "RTSTRUCT", "SR", "OT"}
    (added,) = user.logic.addToDicomDatabase(user.panel.outline, ["rtstruct"]).files
    assert pydicom.dcmread(added).Modality == "RTSTRUCT"

    slicer.mrmlScene.Clear(0)
    scans.load_volume(small_scan.path)
    user.press(user.panel.scan.segment)
    user.expand(export)
    assert not export.formats["seg"].checked and not export.database.enabled
    with pytest.raises(InputError, match="DICOM"):
        user.logic.addToDicomDatabase(user.panel.outline)
    assert [path.name for path in user.app.database.folder.iterdir()] == ["dicom"]
    user.click(export.formats["sectors"])
    assert set(user.panel.settings.formats) == {"report", "nrrd", "sectors", *OBJECTS}


@needs_real_scans
def test_a_real_study_goes_from_loading_to_a_pacs(real_user, slicer, scans, tmp_path):
    user, panel, folder = real_user, real_user.panel, DATA / "dicom" / "study"
    for series in sorted(folder.iterdir(), key=lambda path: float(path.name.split("-")[0])):
        scans.load_dicom(user.app, series.iterdir(), series.name)
    user.wait()
    expected = read_scan(folder)
    assert panel.settings.volume.GetName() == expected.dicom_files[0].parent.name
    user.press(panel.scan.segment)
    outline, gland = panel.outline, scans.segment_voxels(panel.outline)
    views = (user.app.layout.logics[name].GetBackgroundLayer().GetVolumeNode() for name in ("Yellow", "Green"))
    assert ["sag" in next(views).GetName(), "cor" in next(views).GetName()] == [True, True]

    used = np.flatnonzero(gland.any(axis=(1, 2)))
    mask = sitk.GetImageFromArray(gland.astype(np.uint8))
    mask.CopyInformation(expected.image)
    middle = int(np.median(used))
    user.click_edge(scans.edge_points(mask, middle, scale=1.1)[0])
    user.app.layout.mouse("Red").scroll_to(scans.edge_points(mask, int(used[1]))[0])
    user.click(panel.correction.ends["apex"])

    # The second of the edge points is behind and to the patient's left.
    centre = scans.edge_points(mask, middle, scale=0.65)[1]
    ring = scans.edge_points(mask, middle) - scans.edge_points(mask, middle).mean(axis=0)
    user.expand(panel.lesions)
    user.click(panel.lesions.diffusion.show_adc)
    user.draw_curve(centre + 5 * ring / np.linalg.norm(ring, axis=1, keepdims=True), button=panel.lesions.add)
    user.pick(panel.lesions.category, "PI-RADS 3")
    assert (
        "ADC" in panel.lesions.diffusion.maps.currentText
        and centre[0] < scans.displayed_voxels(outline.labelmap)[:, 0].mean()
    )
    user.type(panel.measurements.psa, "7.2")
    user.press(panel.approval.approve)
    for box in panel.export.formats.values():
        if not box.checked:
            user.click(box)
    (exported := tmp_path / "exported").mkdir()
    user.press(panel.export.export, exported)
    user.press(panel.export.database)

    report = json.loads(next(exported.glob("*.json")).read_text())
    (lesion,) = report["lesions"]
    assert (report["review"], report["adc"]["source"], lesion["category"]) == ("approved", "series 8", 3)
    assert lesion["diameter_mm"] == pytest.approx(10, abs=0.7) and 500 < lesion["adc_mean"] < 2500
    assert {sector["side"] for sector in lesion["sectors"]} == {"left"}
    assert f"Mean ADC: {lesion['adc_mean']:.0f}" in panel.lesions.details.text
    assert panel.result.volume.text == f"Volume {report['volume_ml']:.1f} mL"
    assert "sagittal t2" in next(exported.glob("*.html")).read_text("utf-8").lower()

    made = [file for file, header in user.app.database.headers.items() if header.Modality != "MR"]
    (tmp_path / "pacs").mkdir()
    with running_orthanc(tmp_path / "pacs") as pacs:
        pacs.store(*expected.dicom_files, *made)
        series = pacs.series(expected.study_uid, tmp_path / "found")
        fetched = pacs.fetch(expected.study_uid, tmp_path / "fetched")
    assert [modality for _, modality, _ in series] == ["MR", "SEG", "RTSTRUCT", "SR", "OT"]
    objects = {user.app.database.headers[file].Modality: user.app.database.headers[file] for file in made}
    assert [roi.ROIName for roi in objects["RTSTRUCT"].StructureSetROISequence][-1] == "Lesion 1"
    assert objects["SEG"].SOPInstanceUID in run("dsrdump", "+Pu", fetched[objects["SR"].SOPInstanceUID])
    assert len(fetched) == len(expected.dicom_files) + len(made)
