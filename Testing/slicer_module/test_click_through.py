"""The panel with the real pipeline in a real child process, beside the command line."""

import json

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib import cli
from ProstateSegmentationLib.cli.segment import segment_and_write
from ProstateSegmentationLib.data.phantom import make_phantom
from ProstateSegmentationLib.measurement.metrics import dice
from ProstateSegmentationLib.structures import GLAND
from Testing.real_scans import DATA, needs_real_scans

pytestmark = pytest.mark.slow


def command_line(scan, folder):
    arguments = ["segment", scan, "-o", folder / "gland.nrrd", "--zones", folder / "zones.nrrd"]
    return segment_and_write(cli.build_parser().parse_args(map(str, arguments)))


def assert_matches_the_files(outline, folder, slicer, scans):
    """Slicer's own reader places the command line's files, and VTK rasterises the model."""
    gland, zones = (scans.load_volume(folder / f"{name}.nrrd", name) for name in ("gland", "zones"))
    voxels, zone_voxels = slicer.util.arrayFromVolume(gland), slicer.util.arrayFromVolume(zones)
    assert np.array_equal(slicer.util.arrayFromVolume(outline.labelmap), voxels)
    assert np.abs(scans.displayed_voxels(outline.labelmap) - scans.displayed_voxels(gland)).max() < 0.01
    assert np.array_equal(scans.segment_voxels(outline), voxels == 1)
    assert np.array_equal(scans.segment_voxels(outline, "Peripheral_zone"), zone_voxels == 1)
    assert np.array_equal(scans.segment_voxels(outline, "Transition_zone"), zone_voxels == 2)
    assert dice(scans.voxels_inside(outline.model, outline.labelmap), voxels) > 0.97


def test_an_oblique_phantom_is_segmented_shown_and_refined(real_user, slicer, scans, tmp_path):
    user, panel, phantom = real_user, real_user.panel, make_phantom(1, tilt_degrees=17)
    path = tmp_path / "Простата 1.nrrd"
    sitk.WriteImage(phantom.image, path)
    scans.load_volume(path)
    stages = set()
    user.click(panel.scan.segment)
    user.wait_until(lambda: stages.add(panel.scan.activity.message.text) or panel.idle)
    assert len(stages) >= 4

    outline, expected = panel.outline, command_line(path, tmp_path)
    for name in ("Red", "Yellow", "Green"):
        pixels = np.asarray(user.app.layout.render(name)).astype(int)
        edge = np.argwhere(np.abs(pixels - GLAND.rgb).max(axis=2) < 30)
        assert len(edge) > 300
        assert np.abs((edge.min(axis=0) + edge.max(axis=0)) / 2 - 200).max() < 25
    assert_matches_the_files(outline, tmp_path, slicer, scans)
    assert dice(slicer.util.arrayFromVolume(outline.labelmap), sitk.GetArrayFromImage(phantom.gland)) > 0.8
    assert panel.result.volume.text.startswith(f"Volume {expected.volume_ml:.1f} mL (likely")

    before = scans.segment_voxels(outline)
    curve = user.draw_curve(scans.edge_points(phantom.gland, 10, scale=1.15))
    storage = slicer.vtkMRMLMarkupsJsonStorageNode()
    storage.SetFileName(str(tmp_path / "curve.mrk.json"))
    assert storage.WriteData(curve)
    refined = sitk.GetArrayFromImage(psl.refine(expected, tmp_path / "curve.mrk.json").gland)
    assert refined[10].sum() > 1.1 * before[10].sum()
    assert dice(slicer.util.arrayFromVolume(outline.labelmap), refined) > 0.998
    user.press(panel.correction.undo)
    assert np.array_equal(slicer.util.arrayFromVolume(outline.labelmap), before)


@needs_real_scans
def test_a_real_oblique_dicom_series_matches_the_command_line_and_exports(real_user, slicer, scans, tmp_path):
    user, panel, series = real_user, real_user.panel, DATA / "dicom" / "radboud34"
    volume = scans.load_dicom(user.app, series.iterdir())
    user.press(panel.scan.segment)
    outline, expected = panel.outline, command_line(series, tmp_path)
    assert abs(expected.gland.GetDirection()[8]) < 0.99
    assert outline.volume is volume and not outline.record["notes"]
    assert_matches_the_files(outline, tmp_path, slicer, scans)

    user.expand(panel.export)
    user.click(panel.export.formats["seg"])
    user.press(panel.export.export, tmp_path)
    written = pydicom.dcmread(tmp_path / "T2-prostate.seg.dcm")
    assert (
        written.ReferencedSeriesSequence[0].SeriesInstanceUID
        == pydicom.dcmread(min(series.iterdir())).SeriesInstanceUID
    )
    assert json.loads((tmp_path / "T2-prostate.json").read_text())["volume_ml"] == pytest.approx(expected.volume_ml)
