"""Population templates: atlases that are averages, and so show no single patient."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from .._shared.progress import Stages
from ..atlas.atlas import Atlas
from ..atlas.moving import Moving
from ..imaging.target import Target
from ..registration.descriptor import intensity
from ..stages.register import Loader, align

# The labels are known, so they steer the registration hard and the averaged gland stays sharp.
_LABEL_PULL = 2.0
_MARGIN_MM = 30.0
# Every scan counts a little beyond its own field of view, so that no voxel shows one patient alone.
_LEAST_WEIGHT = 0.15


def _template(shape: Atlas, loaders: Sequence[Loader]) -> Atlas:
    own = Moving.of(shape)
    scanned = np.ones(own.grid.shape, bool)
    scanned[[0, -1]] = False
    target = Target(intensity(own.channels), own.grid)
    warped = align(target, loaders, own.gland, _LABEL_PULL, _MARGIN_MM, scanned)
    image = np.average(warped.images, axis=0, weights=warped.covered + np.float32(_LEAST_WEIGHT))
    gland = warped.glands.mean(axis=0)
    zoned = [atlas.has_zones for atlas in warped.atlases]
    share = warped.transitions[zoned].sum(axis=0) / (warped.glands[zoned].sum(axis=0) + 1e-6)
    labels = np.stack([gland, gland * share], axis=-1)
    return Atlas.of(image, labels, warped.target.grid, has_zones=any(zoned), is_template=True)


def make_templates(
    atlases: Sequence[Atlas], count: int, stages: Stages, span: tuple[float, float]
) -> tuple[Atlas, ...]:
    """Average all the atlases, half of them mirrored, in each of ``count`` shapes from small to large."""
    by_size = sorted(atlases, key=lambda atlas: (atlas.volume_ml, atlas.id))
    templates = []
    for number in range(count):
        stages.begin("Averaging templates", span[0] + (span[1] - span[0]) * number / count)
        shape = by_size[int((number + 0.5) / count * len(by_size))]
        loaders = [partial(Moving.of, atlas, (n + number) % 2 == 1) for n, atlas in enumerate(by_size)]
        templates.append(_template(shape, loaders))
    return tuple(templates)
