"""Turning a user's scan and label into an atlas, or refusing them."""

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import millilitres
from .._shared.files import PathLike
from ..atlas.atlas import Atlas
from ..atlas.library import Library
from ..atlas.selection import mean_thumbnail
from ..errors import InputError
from ..imaging.upright import UprightScan
from ..io.labels import read_labels
from ..io.reading import Scan, source_name
from ..registration.search import best_places

_VOLUMES_ML = (2, 800)
_SURE_MATCH = 0.3
_FARTHEST_MM = 23.0


def read_atlas(scan: Scan, label: PathLike | sitk.Image, meaning: str | None, reference: Library | None) -> Atlas:
    """If the library ``reference`` clearly finds the gland elsewhere, the label is refused."""
    name = source_name(label, "label")
    labels, has_zones = read_labels(label, scan.image, meaning)
    upright = UprightScan(scan.image)
    values = upright.from_image(labels)
    positions_mm = upright.grid.position_mm(np.argwhere(values))
    volume_ml = millilitres(len(positions_mm), upright.grid.spacing_mm)
    if not _VOLUMES_ML[0] <= volume_ml <= _VOLUMES_ML[1]:
        raise InputError(f"{name} marks {volume_ml:.1f} mL of its scan, which cannot be a prostate; check the label.")
    if reference:
        ((found_mm, match),) = best_places(upright.voxels, upright.grid, mean_thumbnail(reference), 1)
        away_mm = np.linalg.norm(positions_mm.mean(axis=0) - found_mm)
        if match > _SURE_MATCH and away_mm > max(_FARTHEST_MM, 1.25 * float(np.linalg.norm(positions_mm.std(axis=0)))):
            raise InputError(
                f"{name} lies {away_mm:.0f} mm from the prostate in its scan; check that the two belong together."
            )
    return Atlas.of(upright.voxels, np.stack([values > 0, values == 2], axis=-1), upright.grid, has_zones=has_zones)
