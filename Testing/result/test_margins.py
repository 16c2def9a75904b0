"""Margins have their true size, and follow every edit of the gland."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.result.margins import grown
from Testing.corrections.test_reshape import outline
from Testing.images import assert_same, voxels
from Testing.result.test_editing import EDITS, stored_and_opened, with_empty_lesion


@pytest.mark.parametrize("margin_mm", [1.0, 2.0, 5.0])
@pytest.mark.parametrize("height_mm", [0.0, 1.1])
def test_a_balls_margin_is_the_larger_ball_even_on_thick_slices(margin_mm, height_mm):
    spacing = np.array([3.6, 0.5, 0.5])
    offsets_mm = (np.moveaxis(np.indices((19, 120, 120)), 0, -1) - (9, 60, 60)) * spacing - (height_mm, 0, 0)
    radii_mm = np.linalg.norm(offsets_mm, axis=-1)
    gland = sitk.GetImageFromArray((radii_mm < 20).astype(np.uint8))
    gland.SetSpacing(spacing[::-1].tolist())
    margin, truth = sitk.GetArrayFromImage(grown(gland, margin_mm)) != 0, radii_mm < 20 + margin_mm
    # Most of the difference is at the poles, whose height the slices give only to half their thickness.
    assert (margin != truth).sum() < 0.06 * truth.sum() and margin.sum() == pytest.approx(truth.sum(), rel=0.04)


@settings(max_examples=12)
@given(st.lists(st.sampled_from(list(EDITS)), min_size=1, max_size=4))
def test_after_any_edits_a_margin_is_that_of_the_present_gland(names):
    result = psl.with_margin(with_empty_lesion(outline()), 2.5)
    for name in names:
        result = EDITS[name](stored_and_opened(result))
    assert result.regions[-1].structure.name == "Prostate margin 2.5 mm"
    assert_same(result.regions[-1].mask, grown(result.gland, 2.5))


def test_a_margin_follows_a_gland_that_a_program_replaced_even_by_an_empty_one():
    result = psl.with_margin(outline(), 3)
    erased = psl.with_psa(replace(result, gland=result.gland * 0), 5)
    assert erased.regions[0].is_empty
    assert_same(psl.with_outline(erased, result.gland, None).regions[0].mask, result.regions[0].mask)


def test_an_edited_or_renamed_margin_stays():
    result = psl.with_margin(outline(), 3)
    (margin,) = result.regions
    for own in (
        replace(margin, mask=sitk.BinaryErode(margin.mask, (1, 0, 0))),
        replace(margin, structure=margin.structure._replace(name="PTV")),
    ):
        corrected = EDITS["point"](replace(result, regions=(own,)))
        assert not np.array_equal(voxels(corrected.gland), voxels(result.gland))
        assert_same(corrected.regions[0].mask, own.mask)


@pytest.mark.parametrize("margin_mm", [0.1, 0, -3, 99, float("nan"), "3", None, 3.0])
def test_a_margin_of_no_use_or_one_that_it_has_is_refused(margin_mm):
    with pytest.raises(psl.InputError, match="margin"):
        psl.with_margin(psl.with_margin(outline(), np.int64(3)), margin_mm)


def test_a_margin_withdraws_the_approval():
    assert psl.with_margin(psl.approve(outline()), 3).review != "approved"
