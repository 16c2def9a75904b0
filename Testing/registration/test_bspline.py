import numpy as np
import pytest

from ProstateSegmentationLib._shared.arrays import sample, smooth
from ProstateSegmentationLib.imaging.intensity import equalise
from ProstateSegmentationLib.registration import bspline

SPACING = np.array([3.0, 1.5, 1.5])
START = np.array([2.0, 5.0, 3.0])
SHAPE = (16, 40, 40)
ATLAS = equalise(smooth(np.random.default_rng(0).random((20, 50, 46)), 3, SPACING))
GLAND = (np.linalg.norm((np.indices(ATLAS.shape).T - (10, 25, 23)) * SPACING, axis=-1).T < 14).astype(np.float32)
GUESS = np.indices(SHAPE) + START[:, None, None, None]
TRUTH = GUESS + np.stack([np.full(SHAPE, 0.4), 1.5 * np.sin(GUESS[2] / 9), -1.5 + 0.08 * (GUESS[1] - 25)])
# The inverted contrast would defeat any measure but mutual information.
IMAGE = 1 - sample(ATLAS, TRUTH)


def register(image=IMAGE, start=START):
    return bspline.register(image, ATLAS, GLAND, SPACING, start)


def test_a_known_deformation_is_recovered_across_contrasts():
    inside = sample(GLAND, TRUTH) > 0.5
    before, after = (np.linalg.norm((p - TRUTH)[:, inside].T * SPACING, axis=1).mean() for p in (GUESS, register()))
    assert before > 2.5
    assert after < 0.7


def test_the_same_input_gives_the_same_points(monkeypatch):
    monkeypatch.setattr(bspline, "_LEVELS", [(cells, blur, 4, step) for cells, blur, _, step in bspline._LEVELS])
    np.testing.assert_array_equal(register(), register())


@pytest.mark.parametrize("given", [{"image": np.full(SHAPE, 0.5)}, {"start": START + 90}])
def test_with_nothing_to_match_the_first_guess_stands(given):
    expected = np.indices(SHAPE) + given.get("start", START)[:, None, None, None]
    np.testing.assert_allclose(register(**given), expected, atol=1e-4)
