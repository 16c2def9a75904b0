"""The level-set seed curve and the fusion's stages, with the real pipeline."""

import numpy as np
import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.measurement.metrics import dice
from Testing.slicer_module.series import closed_curve, save_and_reload

pytestmark = pytest.mark.slow


def wait_for_level_set(user):
    user.wait()
    user.wait_until(lambda: not user.panel.seed.timer.active)


def test_a_seed_grows_in_sight_and_can_be_stepped_back_undone_and_approved(
    real_user, slicer, scans, small_scan, volume, ring, tmp_path
):
    user, seed, sizes = real_user, real_user.panel.seed, []

    def look(*_):
        if (outline := user.panel.outline) and (surface := outline.aid("level set")):
            sizes.append(np.ptp(slicer.util.arrayFromModelPoints(surface), axis=0).prod())

    seed.timer.connect("timeout()", look)
    user.draw_curve(ring(8, column=36), button=seed.draw)
    wait_for_level_set(user)
    outline = user.panel.outline
    assert len(sizes) > 3 and sizes[-1] > 10 * sizes[0] and not outline.aid("level set")
    grown, iterations = scans.segment_voxels(outline), outline.result().level_set["iterations"]
    assert outline.review == "automatic" and f"settled after {iterations} iterations" in seed.hint.text
    assert not seed._seed.GetDisplayVisibility()
    points = scans.FLIP * slicer.util.arrayFromMarkupsControlPoints(seed._seed)
    in_python = psl.segment(small_scan.path, level_set_seed=points)
    assert (
        dice(grown, sitk.GetArrayFromImage(in_python.gland)) > 0.999 and not user.panel.correction.curves.widget.visible
    )

    seed.steps.value = 2
    user.wait()
    assert outline.aid("level set") and np.array_equal(scans.segment_voxels(outline), grown)
    assert seed._seed.GetDisplayVisibility()
    user.press(seed.use)
    assert not seed._seed.GetDisplayVisibility()
    assert scans.segment_voxels(outline).sum() < 0.7 * grown.sum() and outline.review == "corrected"
    user.press(user.panel.correction.undo)
    assert np.array_equal(scans.segment_voxels(outline), grown)

    user.draw_curve(ring(5, column=6), button=seed.draw)
    assert "off the gland" in seed.activity.message.text and np.array_equal(scans.segment_voxels(outline), grown)
    user.press(user.panel.approval.approve)
    result = save_and_reload(user, slicer, tmp_path / "scene.mrb").result()
    assert (result.review, result.level_set) == ("approved", {"iterations": iterations})

    user.logic.growLevelSet(user.panel.outline, closed_curve(slicer, ring(8, column=36)), iterations=8)
    assert user.panel.outline.result().level_set == {"iterations": 8}


def test_the_stages_are_those_of_python_and_another_lambda_keeps_the_corrections(
    real_user, slicer, scans, small_scan, volume, tmp_path
):
    from ProstateSegmentationSlicer.scene import stages

    logic = real_user.logic
    outline = logic.refine(logic.process(volume), apex_slice=6)
    logic.approve(outline)
    names, in_python = logic.fuseAgain(outline), psl.segment(small_scan.path, keep_stages=True)
    assert names == [*in_python.stages.maps, *in_python.stages.atlases] and outline.review == "approved"
    for name in (names[0], names[-1]):
        shown = slicer.util.arrayFromVolume(logic.showStage(outline, name))
        assert shown == pytest.approx(sitk.GetArrayFromImage(in_python.stages.cropped(name)), abs=1e-3)
    assert outline.aid("stage contour").GetPolyData().GetNumberOfCells()
    sitk.WriteImage(small_scan.gland, tmp_path / "truth.nrrd")
    scores = logic.stageDice(outline, scans.load_labelmap(tmp_path / "truth.nrrd"))
    assert scores == pytest.approx(in_python.stages.dice(small_scan.gland), abs=0.002)

    before, code = scans.segment_voxels(outline), stages.atlases_code(outline)
    assert logic.fuseAgain(outline, {"lambda_": 0.5}) == names and stages.atlases_code(outline) == code
    after = scans.segment_voxels(outline)
    assert stages.moved(outline) == pytest.approx(
        np.multiply([(after > before).sum(), (after < before).sum()], 0.007875)
    )
    assert (
        np.count_nonzero(slicer.util.arrayFromVolume(logic.showStage(outline, "moved"))) == (after != before).sum() > 0
    )
    assert outline.corrections.apex_slice == 6 and outline.record["parameters"]["lambda_"] == 0.5
    with pytest.raises(psl.InputError, match="no stage 'votes'"):
        logic.showStage(outline, "votes")
