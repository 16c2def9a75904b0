"""What the likelihood and the image say of where the edge runs between a person's marks."""

import numpy as np

from .._shared.arrays import Array, smooth
from ..levelset.priors import log_odds

#: The level function's slope is at least the first, and the likelihood adds at most the second.
_DISTANCE_SHARE, _STEEPEST = 0.3, 1.0
#: The width of the window in which inside and outside are compared. It is less across slices.
_WINDOW_MM, _ACROSS_SLICES = 4.0, 1.5
#: Contrast whose variance is below this, in a normalised image, counts for little.
_LEAST_VARIANCE = 0.01
_PULL = 2.0


def by_likelihood(phi: Array, likelihood: Array) -> Array:
    """A signed distance, made flatter where the likelihood is unsure, so that a move goes further there."""
    sureness = np.clip(-np.sign(phi) * log_odds(likelihood), 0, _STEEPEST * np.abs(phi))
    return np.asarray(_DISTANCE_SHARE * phi + np.sign(phi) * sureness)


def pull_of_image(level: Array, image: Array, spacing_mm: Array) -> Array:
    """What to add to a level function so that its surface follows the image's edges.

    As in a guided filter, each voxel's side of the surface is regressed on its brightness within a small window. A
    voxel is then pulled to the side that it looks like, whether the gland is the brighter or the darker there.

    Parameters
    ----------
    level
        (z, y, x), about in mm, negative inside.
    image, spacing_mm
        The normalised image on the same grid, and the voxel size.
    """

    def local(volume: Array) -> Array:
        return smooth(volume, _WINDOW_MM, spacing_mm * (_ACROSS_SLICES, 1, 1))

    side, mean = np.tanh(level / 2), local(image)
    slope = (local(image * side) - mean * local(side)) / (local(image**2) - mean**2 + _LEAST_VARIANCE)
    return np.asarray(_PULL * local(slope) * (image - mean))
