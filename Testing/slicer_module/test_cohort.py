"""Segmenting a folder from the panel, with the real pipeline in real child processes."""

import json
from contextlib import suppress

import psutil
import pytest
import SimpleITK as sitk

pytestmark = pytest.mark.slow


def test_a_folder_is_segmented_with_the_panels_parameters(real_user, slicer, small_scan, tmp_path):
    user, panel, folder = real_user, real_user.panel, tmp_path / "scans"
    folder.mkdir()
    sitk.WriteImage(small_scan.image, folder / "good.nii.gz")
    (folder / "bad.nrrd").write_text("not an image")
    (tmp_path / "psa.csv").write_text("case;psa\ngood;6,5\n")
    panel.settings.set("parameters", {"method": "vote", "atlas_count": 2})
    user.expand(panel.cohort)
    assert not panel.cohort.run.enabled
    user.click(panel.cohort.browse["folder"], folder)
    user.click(panel.cohort.browse["psa"], tmp_path / "psa.csv")
    user.type(panel.cohort.paths["output"], str(tmp_path / "results"))
    user.click(panel.cohort.run)
    slicer.mrmlScene.Clear(0)
    user.wait()
    assert panel.cohort.activity.message.text.startswith("Segmented 1 of 2 cases")
    (report,) = [json.loads(path.read_text()) for path in (tmp_path / "results").rglob("report.json")]
    assert (report["psa"], report["parameters"]["method"]) == (6.5, "vote")
    user.press(panel.cohort.review)
    assert (panel.review.review.name, panel.measurements.psa.text) == ("good", "6.5")
    user.expand(panel.cohort)
    user.click(panel.cohort.open)
    assert user.app.opened == [str(tmp_path / "results" / "index.html")]


def test_cancelling_a_folder_leaves_no_process_and_no_scratch_files(real_user, small_scan, tmp_path):
    user, cohort, results = real_user, real_user.panel.cohort, tmp_path / "results"
    user.expand(cohort)
    user.click(cohort.browse["folder"], small_scan.path.parent)
    user.click(cohort.browse["output"], results)
    user.wait_until(lambda: len(psutil.Process().children(recursive=True)) >= 2)
    before = psutil.Process().children(recursive=True)
    user.click(cohort.run)

    def scan_workers():
        """The launcher and the interpreter that work on the one scan."""
        children = psutil.Process().children(recursive=True)
        with suppress(psutil.NoSuchProcess):
            return [child for child in children if child not in before and "MKL_NUM_THREADS" in child.environ()]
        return []

    user.wait_until(lambda: list(results.glob(".partial-*")))
    workers = scan_workers()
    assert len(workers) == 2
    user.click(cohort.activity.cancel)
    user.wait_until(
        lambda: not any(worker.is_running() for worker in workers) and not list(results.glob(".partial-*")), 30
    )
    assert not list(results.rglob("gland*"))
