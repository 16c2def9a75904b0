import numpy as np
import pytest

from ProstateSegmentationLib._shared.arrays import dice
from ProstateSegmentationLib.atlas.library import Library
from ProstateSegmentationLib.imaging.grid import Grid, moments
from ProstateSegmentationLib.imaging.target import Target
from ProstateSegmentationLib.stages import appearance

SCAN = Grid((30, 200, 200), np.array([3.0, 0.8, 0.8]), np.zeros(3))


class Copier:
    """Takes the voxels with no signal for the gland, and keeps what it was shown."""

    def __init__(self):
        self.shown = []

    def views(self, image, count=2):
        gland = (image == image.min()).astype(np.float32)
        self.shown.append(gland > 0.5)
        return np.stack([np.stack([gland, gland / 2], axis=-1)] * count)


@pytest.mark.parametrize("radius_mm", [16, 23, 34])
def test_a_close_up_shows_any_gland_at_one_size_and_its_views_land_on_the_gland(radius_mm):
    z, y, x = np.moveaxis(SCAN.position_mm(np.argwhere(np.ones(SCAN.shape))) - SCAN.centre_mm - [4, -6, 9], -1, 0)
    # Slanted, so that a view left mirrored would miss it.
    gland = (z**2 + y**2 + (x - 0.8 * y) ** 2 < radius_mm**2).reshape(SCAN.shape)
    voxels, model = np.random.default_rng(0).uniform(0.5, 1, SCAN.shape).astype(np.float32) * ~gland, Copier()
    first = appearance.predict_wide(model, Target.around(voxels, SCAN, SCAN.centre_mm))
    views = appearance.with_close_up(first, model, Library(()), voxels, SCAN).views
    assert len(views) == 4 and dice(views[0, ..., 0] > 0.5, views[-1, ..., 0] > 0.5) > 0.93
    spread = moments(model.shown[-1], Grid(model.shown[-1].shape, np.ones(3), np.zeros(3)))[1]
    assert np.sqrt(spread[1:].prod()) == pytest.approx(appearance._CLOSE_SPREAD, rel=0.08)


@pytest.mark.parametrize(
    ("columns", "looks"), [(slice(40, 72), 1), (slice(60, 104), 2), (slice(0, 12), 2)], ids=["usual", "wide", "aside"]
)
def test_the_whole_window_is_viewed_only_if_the_gland_is_not_within_its_middle(columns, looks):
    image, model = np.ones((8, 112, 112), np.float32), Copier()
    model.views = lambda part, count: model.shown.append(part) or np.stack([np.stack([1 - part] * 2, axis=-1)] * count)
    image[2:6, 40:72, columns] = 0
    views, gland = appearance._wide_views(model, image, 80)
    assert len(model.shown) == looks
    assert np.array_equal(gland, image == 0) and np.array_equal(views[1, ..., 0], image == 0)
