import io
from dataclasses import replace

import numpy as np
import pytest

from ProstateSegmentationLib._shared.arrays import smooth
from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.features.projections import learn
from ProstateSegmentationLib.measurement.metrics import dice
from ProstateSegmentationLib.parameters import METHODS, Parameters
from ProstateSegmentationLib.stages import fuse
from ProstateSegmentationLib.stages.fuse import Aligned
from ProstateSegmentationLib.stages.likelihood import blend as blend_with_shares

SPACING = np.array([3.0, 1.25, 1.25])
SHAPE = (11, 40, 40)


def subject(seed, shift_mm=(0, 0, 0)):
    """A bright, textured ellipsoid and its mask."""
    position_mm = (np.indices(SHAPE).T - np.array(SHAPE) // 2) * SPACING - shift_mm
    gland = (np.linalg.norm(position_mm / (10, 13, 15), axis=-1).T < 1).astype(np.float32)
    noise = np.random.default_rng(seed).normal(0, 0.1, SHAPE)
    return smooth(0.3 + 0.4 * gland + noise, 0.8, SPACING), gland


IMAGE, TRUTH = subject(0)


def blend(*arguments):
    return blend_with_shares(*arguments).likelihood


@pytest.fixture(scope="module")
def aligned():
    """Atlases that all miss the gland to one side, so that no vote can be right."""
    shifts_mm = [(0, 2, 1), (1, 1, 2.5), (-1, 2.5, 2), (0, 1.5, 1.5)]
    images, glands = map(np.array, zip(*(subject(n + 1, shift) for n, shift in enumerate(shifts_mm)), strict=True))
    return Aligned(IMAGE, SPACING, images, glands, smooth(glands.mean(0), 1.2, SPACING))


@pytest.fixture(scope="module")
def model(aligned):
    return learn(aligned.atlas_images[:1], aligned.atlas_glands[:1], [SPACING])


@pytest.fixture(scope="module")
def default(aligned, model):
    return blend(aligned, Parameters(), model)


def test_one_scan_gives_a_small_model_of_plain_arrays(model):
    file = io.BytesIO()
    np.savez(file, **model)
    assert file.tell() < 1e6
    assert all(array.dtype == np.float32 and np.isfinite(array).all() for array in model.values())
    assert len(model["sda"]) > len(model["lda"]) == 1


def test_labels_without_an_edge_are_refused():
    with pytest.raises(InputError, match="no edge"):
        learn([IMAGE], [np.ones(SHAPE)], [SPACING])


@pytest.mark.parametrize(
    "settings",
    [*({"method": m} for m in METHODS if m not in ("vote", "klein")), {"projection": "lda"}, {"preset": "paper"}],
    ids=str,
)
def test_patch_methods_correct_what_the_registration_missed(aligned, model, settings):
    likelihood = blend(aligned, Parameters(**settings), model)
    assert likelihood.dtype == np.float32
    assert 0 <= likelihood.min() <= likelihood.max() <= 1
    assert dice(likelihood > 0.5, TRUTH > 0.5) > dice(aligned.prior > 0.5, TRUTH > 0.5) + 0.02


def test_the_vote_is_the_prior_and_klein_follows_the_matching_atlas(aligned, model):
    np.testing.assert_array_equal(blend(aligned, Parameters(method="vote"), model), aligned.prior)
    matching = replace(aligned, image=aligned.atlas_images[2])
    np.testing.assert_array_equal(blend(matching, Parameters(method="klein"), model), aligned.atlas_glands[2])


@pytest.mark.parametrize(
    "change",
    [{"lambda_": 0.8}, {"group_weight": 1}, {"window": 1}, {"gamma_a": 0.1}, {"gamma_i": 1e3}, {"tau": 0.2}],
    ids=str,
)
def test_each_parameter_changes_the_default_mask(aligned, model, default, change):
    assert ((blend(aligned, Parameters(**change), model) > 0.5) != (default > 0.5)).sum() >= 5


@pytest.mark.parametrize(
    "extreme",
    [{"gamma_a": 1e-10, "gamma_i": 0, "tau": 1e-5}, {"gamma_a": 1e-10, "tau": 10}, {"gamma_a": 1, "gamma_i": 1e4}],
    ids=str,
)
def test_the_ends_of_the_ranges_still_outline_the_gland(aligned, model, extreme):
    assert dice(blend(aligned, Parameters(**extreme), model) > 0.5, TRUTH > 0.5) > 0.85


def test_where_the_penalty_removes_every_weight_the_prior_stands(aligned, model):
    likelihood = blend(aligned, Parameters(method="sda-cl", group_weight=10), model)
    np.testing.assert_allclose(likelihood, aligned.prior, atol=1e-6)


def test_the_result_repeats_exactly(aligned, model, default):
    np.testing.assert_array_equal(blend(aligned, Parameters(), model), default)


def test_a_little_noise_and_a_smaller_box_leave_the_mask(aligned, model, default):
    box = (slice(None), slice(1, None), slice(1, None))
    noisy = replace(aligned, image=IMAGE + np.random.default_rng(9).normal(0, 1e-3, SHAPE).astype(np.float32))
    assert dice(blend(noisy.crop(box), Parameters(), model) > 0.5, default[box] > 0.5) > 0.997


@pytest.mark.parametrize("method", METHODS)
def test_an_empty_prior_stays_empty(aligned, model, method):
    assert not blend(replace(aligned, prior=0 * aligned.prior), Parameters(method=method), model).any()


def test_the_sparser_lattice_of_a_large_gland_gives_nearly_the_same_mask(aligned, model, default, monkeypatch):
    monkeypatch.setattr(fuse, "_MOST_SOLVED", 10)
    assert 0.97 < dice(blend(aligned, Parameters(), model) > 0.5, default > 0.5) < 1


def test_a_single_atlas_is_enough(aligned, model):
    one = replace(aligned, atlas_images=aligned.atlas_images[:1], atlas_glands=aligned.atlas_glands[:1])
    assert dice(blend(one, Parameters(), model) > 0.5, TRUTH > 0.5) > dice(aligned.prior > 0.5, TRUTH > 0.5)
