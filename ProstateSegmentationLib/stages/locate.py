"""Finding the gland in a scan."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._shared.arrays import Array
from .._shared.threads import side_by_side
from ..atlas.library import Library
from ..atlas.selection import mean_thumbnail
from ..errors import Flag, InputError
from ..imaging.grid import Grid
from ..imaging.target import Target
from ..network.appearance import AppearanceModel
from ..quality.header import header_flags
from ..registration.search import best_places
from .appearance import Prediction, predict_wide, with_close_up

_CANDIDATES = 3
#: Correlations with the atlases' mean thumbnail. Prostates score 0.2 to 0.55, other anatomy up to 0.17.
#: The appearance model is asked from a faint match on; without it a fair one is needed, and against it a sure one.
_FAINT_MATCH, _FAIR_MATCH, _SURE_MATCH = 0.1, 0.19, 0.3
_OFF_CENTRE_MM = 20.0
_NO_GLAND = (
    "No prostate was found in this scan; check that it is a T2-weighted MR of the male pelvis, "
    "or show where the gland is with a seed curve."
)


class NoGlandError(InputError):
    """Nothing in the scan resembles a prostate."""

    def __init__(self, message: str = _NO_GLAND) -> None:
        super().__init__(message)

    @classmethod
    def given(cls, flags: Sequence[Flag]) -> "NoGlandError":
        """The refusal that names the fault in the header, if `header_flags` found one."""
        return cls(f"No prostate could be outlined. {flags[0].message}") if flags else cls()


@dataclass(frozen=True, eq=False)
class Location:
    """Where the gland is, before any registration."""

    target: Target
    centre_mm: Array
    #: How well the surroundings match the atlases', as a correlation.
    match: float
    #: None if the library has no appearance model, or it sees no gland.
    prediction: Prediction | None = None
    #: Whether the library has an appearance model, and it sees no gland.
    unrecognised: bool = False
    #: What the pelvis contradicts in the scan's header.
    flags: tuple[Flag, ...] = ()
    #: The ids of the library's atlases that show this very scan. None of them had a part in the above.
    own_atlases: tuple[str, ...] = ()

    @property
    def appearance(self) -> Array | None:
        """(z, y, x, 2): the appearance model's likelihoods of gland and transition zone."""
        return self.prediction.likelihoods if self.prediction else None


def _recognise(
    model: AppearanceModel, voxels: Array, scan: Grid, places: Sequence[tuple[Array, float]], near_mm: Array | None
) -> tuple[Prediction, float] | None:
    """The prediction at the first of the places at which the model sees a gland, and that place's match."""
    for place_mm, match in places:
        if near_mm is None and match < max(0.6 * places[0][1], _FAINT_MATCH):
            break
        seen = predict_wide(model, Target.around(voxels, scan, place_mm))
        if seen and np.linalg.norm(seen.centre_mm - place_mm) > _OFF_CENTRE_MM:
            seen = predict_wide(model, Target.around(voxels, scan, seen.centre_mm))
        if seen and (near_mm is None or np.linalg.norm(seen.centre_mm - near_mm) < 40):
            return seen, match
    return None


def find_gland(voxels: Array, scan: Grid, library: Library, near_mm: Array | None = None) -> Location:
    """Search the whole field of view for the gland.

    Parameters
    ----------
    voxels, scan
        The upright scan and its grid.
    library
        Its thumbnails propose places, and its appearance model, if any, looks at them.
    near_mm
        A position on ``scan`` that the user marked in the gland. With it, the search never refuses.

    Returns
    -------
    The window around the gland, with the appearance model's views of it and any doubt about the header.

    Raises
    ------
    NoGlandError
        If no place resembles a prostate and its surroundings, or they do so only when the scan is turned.
    """
    weights = library.models.get("appearance")
    places, model = side_by_side(
        lambda: best_places(voxels, scan, mean_thumbnail(library), _CANDIDATES),
        lambda: AppearanceModel(weights, library.architecture) if weights else None,
    )
    flags = header_flags(voxels, scan, places[0][1])
    if near_mm is not None:
        places = [place for place in places if np.linalg.norm(place[0] - near_mm) < 30][:1] or [(near_mm, 0.0)]
    elif any(flag.code == "orientation" for flag in flags):
        raise NoGlandError.given(flags)
    has_model = model is not None
    if model and (recognised := _recognise(model, voxels, scan, places, near_mm)):
        wide, match = recognised
        prediction = with_close_up(wide, model, library, voxels, scan)
        return Location(wide.target, wide.centre_mm, match, prediction, flags=flags)
    place_mm, match = places[0]
    if near_mm is None and match < (_SURE_MATCH if has_model else _FAIR_MATCH):
        raise NoGlandError.given(flags)
    return Location(Target.around(voxels, scan, place_mm), place_mm, match, unrecognised=has_model, flags=flags)
