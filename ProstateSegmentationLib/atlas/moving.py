"""An atlas as registration needs it."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .._shared.arrays import Array
from ..imaging.grid import Grid
from ..imaging.intensity import normalise
from ..imaging.target import Normaliser
from ..registration.descriptor import CHANNELS, describe, mirror
from .atlas import Atlas

# The same few templates serve scan after scan.
_working_template = lru_cache(maxsize=8)(Atlas.working)


@dataclass(frozen=True, eq=False)
class Moving:
    """An atlas ready to register. Channels: the descriptor, then gland and transition zone."""

    atlas: Atlas
    channels: Array
    grid: Grid
    is_mirrored: bool = False

    @classmethod
    def of(cls, atlas: Atlas, mirrored: bool = False, normaliser: Normaliser = normalise) -> "Moving":
        """Bring an atlas to the working grid, and describe it.

        Parameters
        ----------
        atlas
            The atlas.
        mirrored
            Whether to swap left and right.
        normaliser
            As for the scan that it will be registered to.
        """
        target, labels = (_working_template if atlas.is_template else Atlas.working)(atlas, normaliser)
        # An unlabelled slice at each end closes a gland that touches the end of its scan.
        channels = np.empty((len(labels) + 2, *labels.shape[1:3], CHANNELS + 2), np.float32)
        channels[1:-1, ..., :CHANNELS], channels[1:-1, ..., CHANNELS:] = describe(target.image), labels
        channels[[0, -1]] = channels[[1, -2]]
        channels[[0, -1], ..., CHANNELS:] = 0
        start_mm = target.grid.position_mm(np.array([-1, 0, 0]))
        moving = cls(atlas, channels, Grid(channels.shape[:3], target.grid.spacing_mm, start_mm))
        return moving.mirrored() if mirrored else moving

    @property
    def gland(self) -> Array:
        return self.channels[..., CHANNELS]

    def mirrored(self) -> "Moving":
        return Moving(self.atlas, mirror(self.channels), self.grid.mirrored(), not self.is_mirrored)
