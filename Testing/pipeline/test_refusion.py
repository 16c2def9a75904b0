"""The stages' maps, and running the fusion again."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.pipeline import job
from Testing.benchmarks.stages import circle
from Testing.phantoms import small_phantom

pytestmark = pytest.mark.slow
voxels = sitk.GetArrayFromImage
CASE, CHANGE = small_phantom(1), {"lambda_": 0.5, "gamma_i": 1000}


def same(first, second):
    return sitk.Hash(first.zones) == sitk.Hash(second.zones)


def reloaded(result):
    return psl.from_stored(psl.to_stored(result), result.scan)


@pytest.fixture(scope="module")
def result():
    return psl.segment(CASE.image, keep_stages=True)


def test_each_map_and_atlas_lies_on_the_gland_and_the_outline_is_unchanged(result):
    stages, plain = result.stages, psl.segment(CASE.image)
    assert same(result, plain) and not plain.stages
    assert stages.maps == ("network", "vote", "propagation", "refinement")
    assert {name.removeprefix("atlas-").removesuffix("-mirrored") for name in stages.atlases} == set(
        result.contributions
    )
    scores = stages.dice(CASE.gland)
    for name in stages.maps:
        assert stages[name].IsSameImageGeometryAs(CASE.image)
        assert (
            scores[name] == pytest.approx(psl.evaluate(stages[name] > 0.5, CASE.gland)["dice"]) and scores[name] > 0.8
        )
    assert len(set(scores.values())) == 4
    for name in stages.atlases:
        assert (
            psl.evaluate(stages[f"{name}-outline"] > 0.5, CASE.gland)["dice"] > 0.8 and voxels(stages[name]).std() > 0
        )


@pytest.mark.parametrize(
    ("method", "names"),
    [("vote", 1), ("klein", 1), ("nonlocal", 2), ("cl", 2), ("sda-cl", 2), ("sda-cl-fl", 3)],
)
def test_a_method_has_the_maps_of_its_own_stages(method, names):
    result = psl.segment(CASE.image, parameters={"method": method, "atlas_count": 2}, keep_stages=True)
    assert result.stages.maps == ("vote", "propagation", "refinement")[:names] and len(result.stages.atlases) == 2
    if names < 3 and method != "vote":
        assert psl.evaluate(result.stages[result.stages.maps[-1]] > 0.5, result.gland)["dice"] > 0.98


def test_a_cropped_map_lies_where_the_whole_one_does_in_a_turned_tilted_and_padded_scan():
    image = sitk.ConstantPad(sitk.DICOMOrient(CASE.image, "SRA"), (2, 9, 4), (1, 3, 0), float(voxels(CASE.image).min()))
    tilt = np.reshape(sitk.Euler3DTransform((0, 0, 0), 0.2, 0.1, 0).GetMatrix(), (3, 3))
    image.SetDirection((tilt @ np.reshape(image.GetDirection(), (3, 3))).ravel())
    stages = psl.segment(image, keep_stages=True).stages
    assert np.abs(voxels(sitk.Resample(stages.cropped("vote"), image)) - voxels(stages["vote"])).max() < 0.02


def test_the_folder_holds_the_same_maps_and_none_of_an_earlier_run(result, tmp_path):
    for name in ("atlas-scan-0123abcd.nii.gz", "notes.txt"):
        (tmp_path / name).touch()
    result.stages.write(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"notes.txt", *(f"{name}.nii.gz" for name in result.stages)}
    for name, image in result.stages.items():
        np.testing.assert_array_equal(voxels(sitk.ReadImage(tmp_path / f"{name}.nii.gz")), voxels(image))
    with pytest.raises(psl.InputError, match="Cannot write"):
        result.stages.write(tmp_path / "notes.txt")


def test_other_settings_run_only_the_fusion_and_give_what_segment_gives(result, monkeypatch):
    expected = psl.segment(CASE.image, parameters=CHANGE)
    assert same(psl.fuse_again(reloaded(result), CHANGE), expected)
    for stage in ("find_gland", "register"):
        monkeypatch.delattr(job, stage)
    again = psl.fuse_again(replace(reloaded(result), stages=result.stages), CHANGE)
    assert same(again, expected) and not same(again, result)
    assert (again.parameters, again.quality, again.review) == (expected.parameters, expected.quality, "automatic")
    assert sitk.Hash(again.stages["vote"]) == sitk.Hash(result.stages["vote"])
    assert sitk.Hash(again.stages["propagation"]) != sitk.Hash(result.stages["propagation"])


def test_another_method_or_the_stages_of_another_scan_register_again(result):
    settings = {"method": "sda-cl", "atlas_count": 2}
    assert same(psl.fuse_again(result, settings), psl.segment(CASE.image, parameters=settings))
    other = replace(psl.segment(small_phantom(2).image), stages=result.stages)
    assert same(psl.fuse_again(other, CHANGE), psl.segment(other.scan, parameters=CHANGE))


def test_the_seed_the_corrections_and_undo_carry_over(result):
    def corrected(start):
        *_, last = psl.level_set_steps(start, circle(CASE.gland))
        return psl.with_psa(psl.refine(psl.with_level_set(start, last), apex_slice=apex), 6.5)

    apex = int(np.flatnonzero(voxels(result.gland).any(axis=(1, 2)))[1])
    again = reloaded(psl.fuse_again(psl.approve(corrected(result)), CHANGE))
    expected = corrected(psl.segment(CASE.image, parameters=CHANGE))
    assert again.review == "corrected" and again.psa == expected.psa
    while expected.history.can_undo:
        assert same(again, expected) and again.level_set == expected.level_set
        again, expected = psl.undo(again), psl.undo(expected)
    assert same(again, expected) and again.review == "automatic"


def test_brush_strokes_carry_over(result):
    painted = sitk.Image(result.gland)
    painted[30:34, 30:34, 9:11] = 0
    again = psl.fuse_again(psl.with_outline(result, painted, result.zones), CHANGE)
    assert not voxels(again.gland)[9:11, 30:34, 30:34].any() and again.review == "corrected"


def test_asking_for_the_maps_changes_nothing_else(result):
    approved = reloaded(psl.approve(result))
    again = psl.fuse_again(approved)
    assert again.review == "approved" and sitk.Hash(again.stages["refinement"]) == sitk.Hash(
        result.stages["refinement"]
    )


def test_an_outline_that_the_fusion_does_not_draw_is_refused(result):
    with pytest.raises(psl.InputError, match="from elsewhere"):
        psl.fuse_again(psl.from_outline(CASE.image, CASE.gland))
    with pytest.raises(psl.InputError, match="no longer draws"):
        psl.fuse_again(psl.refine(result, start=sitk.BinaryDilate(result.gland, (3, 3, 0))), CHANGE)
    with pytest.raises(psl.InputError, match="has changed"):
        psl.fuse_again(replace(result, library=result.library | {"fingerprint": "another"}))
    with pytest.raises(psl.InputError, match="from the prior"):
        psl.fuse_again(psl.segment(CASE.image, prior=psl.from_outline(CASE.image, CASE.gland)), CHANGE)


def test_a_margin_follows_another_fusion(result):
    again = psl.fuse_again(psl.with_margin(result, 3), CHANGE)
    expected = psl.with_margin(replace(again, regions=()), 3)
    assert not same(again, result)
    assert np.array_equal(voxels(again.regions[0].mask), voxels(expected.regions[0].mask))
