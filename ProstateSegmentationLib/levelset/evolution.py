"""The narrow-band level set with learned priors (Zhang et al. 2006, equation 28), in 2D and 3D."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._shared.arrays import Array
from ..errors import InputError
from .geometry import Stencil, signed_distance
from .priors import Priors

#: Lengths are in pixels, the smallest spacing of the grid.
_BAND = 4
_LONGEST_MOVE = 0.5
_LINEARITY = 0.25
_SETTLED_MOVE = 0.02
_UPDATES_PER_BAND = 4


class ContourError(InputError):
    """The contour vanished, filled the image or did not settle."""


class VanishedError(ContourError):
    """The contour shrank to nothing."""


@dataclass(frozen=True, eq=False)
class Evolution:
    """A contour after some updates."""

    #: Signed distance in mm, negative inside, cut off a little beyond the band.
    phi: Array
    iterations: int
    settled: bool


def evolve(image: Array, start: Array, spacing_mm: Array, priors: Priors, **settings: Any) -> Evolution:
    """The settled contour: the last of `evolution_steps`, which takes the same arguments."""
    return deque(evolution_steps(image, start, spacing_mm, priors, **settings), maxlen=1).pop()


def evolution_steps(
    image: Array,
    start: Array,
    spacing_mm: Array,
    priors: Priors,
    *,
    step: float = 1.0,
    iterations: int = 100,
    curvature_weight: float = 0.2,
    constrain: Callable[[Array], Array] | None = None,
) -> Iterator[Evolution]:
    """Move a contour over an image until it settles.

    Parameters
    ----------
    image, spacing_mm
        The intensity I, in 2D or 3D, and its voxel size.
    start
        Of the same shape, negative inside the first contour.
    priors
        The learned terms.
    step
        The λ of equation 28.
    iterations
        The most updates.
    curvature_weight
        The curvature term's largest force.
    constrain
        Maps φ to the nearest φ that is allowed, before each reinitialisation.

    Yields
    ------
    The first contour, and the contour after each reinitialisation. The last one has settled.

    Raises
    ------
    ContourError
        If the contour vanishes, fills the image, or is still moving after ``iterations`` updates.
    """
    pixel_mm = float(min(spacing_mm))
    band_mm = max(_BAND * pixel_mm, 1.5 * float(max(spacing_mm)))
    phi = checked_distance(start, spacing_mm, 2 * band_mm)
    yield Evolution(phi, 0, settled=False)
    for done in range(_UPDATES_PER_BAND, iterations + 1, _UPDATES_PER_BAND):
        band = Stencil.band(phi, band_mm, spacing_mm)
        intensity, moved = image.take(band.flat), phi.copy()
        for _ in range(_UPDATES_PER_BAND):
            force = priors.image_force(intensity, moved.take(band.flat) / pixel_mm)
            force += curvature_weight * priors.curvature_force(band.curvature(moved) * pixel_mm)
            force += _LINEARITY * band.second_derivatives(moved)[2] * pixel_mm
            moved.reshape(-1)[band.flat] += np.clip(step * force, -_LONGEST_MOVE, _LONGEST_MOVE) * pixel_mm
        previous, phi = phi, checked_distance(constrain(moved) if constrain else moved, spacing_mm, 2 * band_mm)
        front = np.minimum(np.abs(previous), np.abs(phi)) < pixel_mm
        settled = bool(np.abs(phi - previous)[front].mean() < _SETTLED_MOVE * _UPDATES_PER_BAND * step * pixel_mm)
        yield Evolution(phi, done, settled)
        if settled:
            return
    raise ContourError(
        f"The contour did not settle in {iterations} iterations; raise level-set-iterations or start nearer the edge."
    )


def checked_distance(level: Array, spacing_mm: Array, reach_mm: float = np.inf) -> Array:
    """The signed distance to the zero level, or a `ContourError` if there is none."""
    if not level.min() < 0:
        raise VanishedError("The contour vanished; start it on the structure, nearer to its edge.")
    if level.max() < 0:
        raise ContourError("The contour filled the whole image; start it on the structure, nearer to its edge.")
    return signed_distance(level, spacing_mm, reach_mm)
