"""The part of a scan that is worked on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._shared.arrays import Array, Box
from .grid import Grid, grid_around, resample, working_spacing_mm
from .intensity import normalise

Normaliser = Callable[[Array, Array], Array]

WINDOW_MM = np.array([110.0, 140.0, 140.0])


@dataclass(frozen=True, eq=False)
class Target:
    """A normalised image on the working grid."""

    image: Array
    grid: Grid

    @classmethod
    def around(cls, voxels: Array, scan: Grid, centre_mm: Array, normaliser: Normaliser = normalise) -> "Target":
        """A window that holds the largest gland, or as much of it as the scan covers.

        Parameters
        ----------
        voxels, scan
            The upright scan and its grid.
        centre_mm
            The window's centre on that grid.
        normaliser
            Takes the resampled voxels and their spacing to values from 0 to 1.
        """
        return cls.on(grid_around(centre_mm, WINDOW_MM, working_spacing_mm(scan), scan), voxels, scan, normaliser)

    @classmethod
    def on(cls, grid: Grid, voxels: Array, scan: Grid, normaliser: Normaliser) -> "Target":
        """As `around`, on a given working grid."""
        return cls(normaliser(resample(voxels, scan, grid), grid.spacing_mm), grid)

    def crop(self, box: Box) -> "Target":
        return Target(self.image[box], self.grid.crop(box))
