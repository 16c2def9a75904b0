"""Finding the gland in a scan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._shared.arrays import Array, bounding_box, largest_component, millilitres
from ..atlas.atlas import Atlas
from ..atlas.lessons import familiarity, pupils, with_lessons
from ..atlas.library import Library
from ..atlas.selection import mean_thumbnail, single_scans_like
from ..errors import Flag, InputError
from ..imaging.grid import IN_PLANE_MM, Grid, coverage, grid_around, moments, resample
from ..imaging.intensity import normalise
from ..imaging.target import Target
from ..network.appearance import AppearanceModel
from ..quality.header import header_flags
from ..registration.search import best_places, thumbnail

SMALLEST_GLAND_ML = 3.0
_CANDIDATES = 3
#: Correlations with the atlases' mean thumbnail. Prostates score 0.2 to 0.55, other anatomy up to 0.17.
#: The appearance model is asked from a faint match on; without it a fair one is needed, and against it a sure one.
_FAINT_MATCH, _FAIR_MATCH, _SURE_MATCH = 0.1, 0.19, 0.3
_OFF_CENTRE_MM = 20.0
#: In voxels: the part of the window that holds nearly every gland, and the rim that the gland must stay clear of.
_FIRST_WIDTH, _RIM = 80, 5
#: A close-up gives the gland this standard deviation in the slice, in a window of this width; both count voxels.
_CLOSE_SPREAD, _CLOSE_WIDTH = 8.0, 64
_CLOSE_ZOOMS = (0.6, 1.5)
#: The lessons of this many single scans, the most alike, are averaged.
_TEACHERS = 8
#: The tuned networks' share of the appearance on a scanner that is not familiar, where they may help or harm.
_FOREIGN_SHARE = 0.25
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
    #: (view, z, y, x, 2): the appearance model's opinions of gland and transition zone.
    #: None if the library has no such model, or it sees no gland.
    views: Array | None = None
    #: Whether the library has an appearance model, and it sees no gland.
    unrecognised: bool = False
    #: What the pelvis contradicts in the scan's header.
    flags: tuple[Flag, ...] = ()
    #: (z, y, x, 2): the mean opinion of the tuned networks, if the library has lessons.
    tuned: Array | None = None
    #: The ids of the atlases that they were tuned on.
    teachers: tuple[str, ...] = ()
    #: The `familiarity` of the best of them; 1 if there is none.
    familiarity: float = 1.0

    @cached_property
    def appearance(self) -> Array | None:
        """The mean view, which gives way to the tuned networks as far as the scanner is familiar."""
        if self.views is None:
            return None
        mean = np.asarray(self.views.mean(axis=0))
        if self.tuned is None:
            return mean
        return np.asarray(mean + (_FOREIGN_SHARE + (1 - _FOREIGN_SHARE) * self.familiarity) * (self.tuned - mean))


def _wide_views(model: AppearanceModel, image: Array, width: int) -> tuple[Array, Array]:
    """Two views of the middle ``width`` rows and columns of a window, zero beyond them, and the gland in them.

    If that gland is missing or reaches their rim, the whole window is viewed.
    """
    firsts = (max((length - width) // 2, 0) for length in image.shape[1:])
    middle = (slice(None), *(slice(first, first + width) for first in firsts))
    views = np.zeros((2, *image.shape, 2), np.float32)
    views[:, *middle] = model.views(image[middle], count=2)
    gland = np.zeros(image.shape, bool)
    gland[middle] = seen = largest_component(views[..., 0][:, *middle].mean(axis=0) > 0.5)
    is_whole = seen.any() and seen[:, _RIM:-_RIM, _RIM:-_RIM].sum() == seen.sum()
    if is_whole or width >= max(image.shape[1:]):
        return views, gland
    return _wide_views(model, image, max(image.shape[1:]))


def _look(model: AppearanceModel, target: Target, match: float) -> tuple[Location, Array] | None:
    """The gland that the model sees in a window, and its standard deviation along each axis."""
    views, gland = _wide_views(model, target.image, _FIRST_WIDTH)
    if millilitres(gland.sum(), target.grid.spacing_mm) < SMALLEST_GLAND_ML:
        return None
    centre_mm, spread_mm = moments(gland, target.grid)
    return Location(target, centre_mm, match, views), spread_mm


def _close_views(
    model: AppearanceModel, voxels: Array, scan: Grid, location: Location, spread_mm: Array, sides: Sequence[int]
) -> Array:
    """Views of a close-up, in which a gland of any size looks like one of the usual size. A side of -1 mirrors it."""
    grid = location.target.grid
    step_mm = IN_PLANE_MM / np.clip(_CLOSE_SPREAD * IN_PLANE_MM / np.sqrt(spread_mm[1:].prod()), *_CLOSE_ZOOMS)
    size_mm = np.array([4.4 * spread_mm[0] + 16, _CLOSE_WIDTH * step_mm, _CLOSE_WIDTH * step_mm])
    close = grid_around(location.centre_mm, size_mm, np.array([grid.spacing_mm[0], step_mm, step_mm]), scan)
    image = normalise(resample(voxels, scan, close), grid.spacing_mm)
    near = np.concatenate([model.views(image[..., ::side])[..., ::side, :] for side in sides])
    # Beyond the close-up, its views repeat the wide ones' mean.
    views = np.stack([np.asarray(location.appearance)] * len(near))
    seen = bounding_box(coverage(close, grid), 0, grid.spacing_mm)
    views[:, *seen] = np.moveaxis(resample(np.moveaxis(near, 0, 3), close, grid.crop(seen)), 3, 0)
    return views


def _look_closely(
    model: AppearanceModel, library: Library, voxels: Array, scan: Grid, wide: Location, spread_mm: Array
) -> Location:
    """Add the views of a close-up, and what the networks make of it after the library's lessons."""
    # Mirrored, so that no network sees the same side in both looks.
    near = _close_views(model, voxels, scan, wide, spread_mm, (-1,))
    location = replace(wide, views=np.concatenate([np.asarray(wide.views), near]))
    if not (teachers := _teachers(library, voxels, scan, wide.centre_mm)):
        return location
    taught = with_lessons(pupils(library.models["appearance"]), teachers, scan.spacing_mm)
    tuned = _close_views(AppearanceModel(taught, library.architecture), voxels, scan, wide, spread_mm, (-1, 1))
    ids, best = tuple(atlas.id for atlas in teachers), familiarity(teachers[0], scan.spacing_mm)
    return replace(location, tuned=tuned.mean(axis=0), teachers=ids, familiarity=best)


def _recognise(
    model: AppearanceModel, voxels: Array, scan: Grid, places: Sequence[tuple[Array, float]], near_mm: Array | None
) -> tuple[Location, Array] | None:
    """`_look` at the first of the places at which the model sees a gland."""
    for place_mm, match in places:
        if near_mm is None and match < max(0.6 * places[0][1], _FAINT_MATCH):
            break
        seen = _look(model, Target.around(voxels, scan, place_mm), match)
        if seen and np.linalg.norm(seen[0].centre_mm - place_mm) > _OFF_CENTRE_MM:
            seen = _look(model, Target.around(voxels, scan, seen[0].centre_mm), match)
        if seen and (near_mm is None or np.linalg.norm(seen[0].centre_mm - near_mm) < 40):
            return seen
    return None


def _teachers(library: Library, voxels: Array, scan: Grid, centre_mm: Array) -> list[Atlas]:
    """The atlases with lessons that are most like a scan: in their voxel size first, and then in their anatomy."""
    if not any(atlas.lesson for atlas in library.atlases):
        return []
    alike = single_scans_like(library, thumbnail(voxels, scan, centre_mm))
    learned = [atlas for atlas, _ in alike if atlas.lesson]
    return sorted(learned, key=lambda atlas: -familiarity(atlas, scan.spacing_mm))[:_TEACHERS]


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
    places = best_places(voxels, scan, mean_thumbnail(library), _CANDIDATES)
    flags = header_flags(voxels, scan, places[0][1])
    if near_mm is not None:
        places = [place for place in places if np.linalg.norm(place[0] - near_mm) < 30][:1] or [(near_mm, 0.0)]
    elif any(flag.code == "orientation" for flag in flags):
        raise NoGlandError.given(flags)
    has_model = "appearance" in library.models
    if has_model:
        model = AppearanceModel(library.models["appearance"], library.architecture)
        if seen := _recognise(model, voxels, scan, places, near_mm):
            return replace(_look_closely(model, library, voxels, scan, *seen), flags=flags)
    place_mm, match = places[0]
    if near_mm is None and match < (_SURE_MATCH if has_model else _FAIR_MATCH):
        raise NoGlandError.given(flags)
    return Location(Target.around(voxels, scan, place_mm), place_mm, match, unrecognised=has_model, flags=flags)
