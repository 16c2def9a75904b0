"""The script for `Slicer --no-main-window --python-script`."""

import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from Testing.dicom_series import write_series
from Testing.slicer_module.series import ADC_TAGS, adc_map, in_plane

SCRIPT = Path(__file__).resolve().parents[2] / "Resources" / "prostate_seg.py"
QUICKLY = ("--method", "vote", "--atlas-count", "2")


@pytest.fixture
def run(host, slicer, monkeypatch):
    """Execute the script as Slicer does, and return the status that it exits with."""

    def execute(*arguments):
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
            patch.setattr(host.app, "layout", None)
            patch.setattr(sys, "argv", [str(SCRIPT), *map(str, arguments)])
            patch.setattr(sys, "path", list(sys.path))
            exec(SCRIPT.read_text("ascii"), {"__name__": "__main__", "__file__": str(SCRIPT)})
        return stop.value.code

    return execute


def load(host, path):
    host.slicer.mrmlScene.Clear(0)
    assert host.slicer.mrmlScene.ReadFromMRB(str(path))
    (outline,) = host.module.ProstateSegmentationLogic().outlines()
    return outline


@pytest.mark.slow
def test_one_scan_gives_its_files_and_a_scene_that_the_panel_shows(run, host, scans, small_scan, tmp_path, request):
    sitk.WriteImage(small_scan.image, scan := tmp_path / "a&b.nrrd")
    gland, scene = tmp_path / "gland.nrrd", tmp_path / "case.mrb"
    assert run("segment", scan, "-o", gland, "--scene", scene, "--psa", "6", *QUICKLY) == 0
    outline = load(host, scene)
    assert np.array_equal(scans.segment_voxels(outline), sitk.GetArrayFromImage(sitk.ReadImage(gland)))
    for logic in host.app.layout.logics.values():
        logic.GetSliceCompositeNode().SetBackgroundVolumeID(None)
    user = request.getfixturevalue("user")
    user.wait()
    assert user.panel.outline == outline and user.panel.measurements.psa.text == "6" and outline.review == "automatic"
    assert host.app.layout.logics["Red"].GetSliceCompositeNode().GetBackgroundVolumeID() == outline.volume.GetID()


@pytest.mark.slow
def test_a_folder_gives_scenes_that_are_redone_with_their_cases_and_fails_if_a_case_does(
    run, host, scans, small_scan, tmp_path
):
    write_series(small_scan.image, tmp_path / "scans" / "good")
    (tmp_path / "scans" / "bad.nrrd").write_text("not an image")
    assert run("batch", tmp_path / "scans", "-o", tmp_path / "results", "--scenes", "--jobs", "1", *QUICKLY) == 1
    (scene,) = (tmp_path / "results").rglob("*.mrb")
    outline, zones = load(host, scene), sitk.GetArrayFromImage(sitk.ReadImage(scene.with_name("zones.nii.gz")))
    assert np.array_equal(scans.segment_voxels(outline, "Transition_zone"), zones == 2)
    assert outline.record["parameters"]["method"] == "vote"

    written = scene.stat().st_mtime_ns
    run("batch", tmp_path / "scans", "-o", tmp_path / "results", "--scenes", "--jobs", "1", *QUICKLY)
    assert scene.stat().st_mtime_ns == written
    run("batch", tmp_path / "scans", "-o", tmp_path / "results", "--scenes", "--jobs", "1", *QUICKLY[:3], "1")
    assert load(host, scene).record["parameters"]["atlas_count"] == 1


def test_measure_saves_a_scene_with_an_approved_outline(run, host, scans, small_scan, tmp_path):
    sitk.WriteImage(small_scan.gland, label := tmp_path / "gland.nrrd")
    assert run("measure", small_scan.path, label, "--approve", "--scene", tmp_path / "case.mrb") == 0
    outline = load(host, tmp_path / "case.mrb")
    assert np.array_equal(scans.segment_voxels(outline), sitk.GetArrayFromImage(small_scan.gland))
    assert outline.result().review == "approved"


def test_a_studys_scene_has_its_other_planes_and_its_adc_and_exports_dicom(run, host, small_scan, tmp_path):
    write_series(small_scan.image, tmp_path / "study" / "tra")
    write_series(
        in_plane(small_scan.image, "sag"), tmp_path / "study" / "sag", SeriesDescription="t2 sag", SeriesNumber=4
    )
    write_series(adc_map(small_scan), tmp_path / "study" / "adc", SeriesNumber=8, **ADC_TAGS)
    lesion = small_scan.gland * 0
    lesion[42:46, 36:40, 10:11] = 1
    for name, mask in {"gland": small_scan.gland, "lesion": lesion}.items():
        sitk.WriteImage(mask, tmp_path / f"{name}.nrrd")
    options = ("--lesions", tmp_path / "lesion.nrrd", "--scene", tmp_path / "case.mrb")
    assert run("measure", tmp_path / "study", tmp_path / "gland.nrrd", *options) == 0
    outline, logic = load(host, tmp_path / "case.mrb"), host.module.ProstateSegmentationLogic()
    assert logic.export(outline, rtstruct=tmp_path / "rt.dcm").files == [str(tmp_path / "rt.dcm")]
    shutil.rmtree(tmp_path / "study")
    assert list(outline.find_companions()) == ["sagittal"]
    assert logic.measureLesions(outline)[0].adc_mean == pytest.approx(700, abs=50)


def test_the_manuals_windows_command_is_piped_and_runs(run, small_scan, tmp_path, monkeypatch, capsys):
    """Slicer.exe is no console program, so without the pipe nothing that it prints is shown."""
    manual = (SCRIPT.parents[1] / "docs" / "reference" / "slicer.md").read_text("utf-8")
    (command,) = re.findall(r"^Slicer\.exe .* -- (.*) 2>&1 \| more$", manual, re.MULTILINE)
    monkeypatch.chdir(tmp_path)
    sitk.WriteImage(small_scan.image, "t2.nii.gz")
    assert run(*command.split()) == 0 and "mL" in capsys.readouterr().out


def test_every_failure_exits_with_a_status_and_no_output(run, small_scan, tmp_path, capsys, monkeypatch):
    gland = tmp_path / "gland.nrrd"
    assert run("segment", small_scan.path) == 2
    assert run("segment", tmp_path / "missing.nrrd", "-o", gland) == 1
    assert run("segment", small_scan.path, "-o", gland, "--scene", tmp_path / "scene.txt") == 1
    assert "end the name with .mrb" in capsys.readouterr().err
    monkeypatch.setattr("ProstateSegmentationLib.cli.segment.segment_and_write", lambda arguments: 1 / 0)
    assert run("segment", small_scan.path, "-o", gland) == 1
    assert "ZeroDivisionError" in capsys.readouterr().err
    assert run("--help") == 0 and not list(tmp_path.iterdir())
