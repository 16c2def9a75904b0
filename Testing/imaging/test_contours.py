import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import arrays
from hypothesis.strategies import booleans, nothing

from ProstateSegmentationLib.imaging.contours import keyhole_outlines, outlines

masks = arrays(bool, (7, 9), elements=booleans(), fill=nothing())


def filled(loop, shape):
    points_in_poly = pytest.importorskip("skimage.measure").points_in_poly
    return points_in_poly(np.argwhere(np.ones(shape)) + np.array([0.013, 0.007]), loop).reshape(shape).astype(int)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(masks)
def test_outlines_fill_back_to_the_mask(mask):
    assert (sum(filled(loop, mask.shape) for loop in outlines(mask)) % 2 == mask).all()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(masks)
def test_keyhole_outlines_cover_each_pixel_once_and_no_hole(mask):
    assert (sum(filled(loop, mask.shape) for loop in keyhole_outlines(~mask)) == ~mask).all()


def test_straight_runs_keep_only_their_ends():
    assert [len(loop) for loop in outlines(np.ones((20, 30)))] == [8]
