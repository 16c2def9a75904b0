"""Bringing atlases into the shape of a scan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import groupby
from typing import Any, Literal

import numpy as np

from .._shared.arrays import Array, Box, bounding_box, largest_component, millilitres, sample
from .._shared.threads import map_threads
from ..atlas.atlas import Atlas
from ..atlas.library import Library
from ..atlas.moving import Moving
from ..atlas.selection import choose
from ..fusion.voting import vote_likelihood, vote_weights
from ..imaging.bias import prepare_as_published
from ..imaging.grid import Grid, moments
from ..imaging.target import Target
from ..parameters import Parameters
from ..registration import bspline
from ..registration.descriptor import CHANNELS, describe, intensity
from ..registration.discrete import Deformation, Level, Search, soften
from ..registration.search import thumbnail
from .appearance import Prediction
from .locate import Location

_MARGIN_MM, _BSPLINE_MARGIN_MM = 12.0, 6.0
_COARSE = Level((2, 4, 4), (3, 5, 5), (2, 2, 2), 7, coupling=0.5)
_MEDIUM = Level((1, 2, 2), (2, 4, 4), (2, 2, 2), 6)
_FINE = Level((1, 2, 2), (1, 2, 2), (2, 2, 2), 4)
_FINEST = Level((1, 1, 1), (0, 2, 2), (1, 4, 4), 3, coupling=0.5)
_SCOUTS = 6
#: Templates are so alike that more than two add nothing beside a guide.
_GUIDED_TEMPLATES, _GUIDED_SCANS, _UNGUIDED_ATLASES = 2, 5, 18
#: How strongly a user's outline draws the atlases' outlines to it, beside a descriptor channel's 1.
_OUTLINE_PULL = 2.0
_RESIZINGS, _UNUSUAL_RATIO = 2, 1.6


#: Gives an atlas when its turn comes, so that memory follows the number of threads and not of atlases.
Loader = Callable[[], Moving]


@dataclass(frozen=True, eq=False)
class Warped:
    """Atlases on a box of the target. The first axis of each array counts atlases."""

    box: Box
    #: The target, cropped to the box.
    target: Target
    atlases: list[Atlas]
    #: Whether each was mirrored.
    mirrored: list[bool]
    images: Array
    glands: Array
    transitions: Array
    #: Squared descriptor distances to the target.
    distances: Array
    #: Where each atlas's own slices reach.
    covered: Array

    @cached_property
    def weights(self) -> Array:
        return vote_weights(self.distances, self.target.grid.spacing_mm)

    @cached_property
    def vote(self) -> Array:
        return vote_likelihood(self.glands, self.weights, self.target.grid.spacing_mm)

    def spread(self, values: Array, whole: Grid, mode: Literal["constant", "edge"] = "constant") -> Array:
        """Values on the box, padded out to the grid that it was cut from."""
        padding = [(part.start, length - part.stop) for part, length in zip(self.box, whole.shape, strict=True)]
        return np.pad(values, padding, mode)


@dataclass(frozen=True, eq=False)
class Registration:
    """All that label fusion starts from."""

    location: Location
    warped: Warped
    #: The rough likelihood on the location's grid that placed the atlases, to be blended with their vote.
    #: The first paper has none.
    guide: Array | None
    #: The appearance model's, if that is the guide.
    prediction: Prediction | None


class _Fixed:
    """A box of the target, with its searches. A ``pull`` also compares the ``guide`` with each atlas's gland."""

    def __init__(
        self,
        target: Target,
        box: Box,
        levels: Sequence[Level] = (),
        guide: Array | None = None,
        pull: float = 0.0,
        scanned: Array | None = None,
    ) -> None:
        self.box, self.target = box, target.crop(box)
        self.grid = self.target.grid
        channels = self.descriptor = describe(self.target.image)
        self._weights = np.array([1] * CHANNELS + ([pull] if pull else []), np.float32)
        if guide is not None and pull:
            channels = np.concatenate([channels, pull * guide[box][..., None]], axis=-1, dtype=np.float32)
        weight = np.ones(self.grid.shape) if scanned is None else scanned[box]
        self._searches = [Search(channels, weight, self.grid, level) for level in levels]

    def register(self, moving: Moving, deformation: Deformation) -> Deformation:
        channels = moving.channels[..., : len(self._weights)] * self._weights
        # A template is too smooth to gain from a search at full resolution.
        wanted = [one for one in self._searches if not (moving.atlas.is_template and one.level is _FINEST)]
        for pooling, searches in groupby(wanted, lambda search: search.level.pooling):
            softened = soften(channels, moving.grid, pooling)
            for search in searches:
                deformation = search.improve(deformation, *softened)
        return deformation

    def warp(self, loaders: Sequence[Loader], place: Callable[[int, Moving], Array]) -> Warped:
        """Sample each atlas at the points that ``place`` gives for it and its number."""

        def run(number: int) -> tuple[Any, ...]:
            moving = loaders[number]()
            points = place(number, moving)
            warped = sample(moving.channels, points)
            difference = warped[..., :CHANNELS] - self.descriptor
            distance = np.einsum("...c,...c", difference, difference)
            covered = (points[0] > 0.5) & (points[0] < len(moving.channels) - 1.5)
            gland, transition = warped[..., -2].copy(), warped[..., -1].copy()
            return moving.atlas, moving.is_mirrored, intensity(warped), gland, transition, distance, covered

        atlases, mirrored, *arrays = zip(*map_threads(run, range(len(loaders))), strict=True)
        return Warped(self.box, self.target, list(atlases), list(mirrored), *map(np.stack, arrays))


def _box(glands: Sequence[Array], margin_mm: float, grid: Grid) -> Box:
    """Around the place where most of the warped glands lie."""
    rough = np.mean(glands, axis=0)
    return bounding_box(rough >= 0.4 * rough.max(), margin_mm, grid.spacing_mm)


def _guide_mask(guide: Array) -> Array:
    return largest_component(guide >= 0.5 * guide.max())


def _matching_size(mask: Array, grid: Grid, moving: Moving) -> Deformation:
    """Gives an atlas's gland the centre of a mask, and its spread along each axis."""
    centre_mm, spread_mm = moments(mask, grid)
    return Deformation.linear(grid, centre_mm, np.zeros(3), moments(moving.gland > 0.5, moving.grid)[1] / spread_mm)


def scout(target: Target, loaders: Sequence[Loader], centre_mm: Array) -> Array:
    """A rough likelihood of a gland near ``centre_mm``, of any size, from a wide search with the first few atlases."""
    grid, loaders = target.grid, [cache(load) for load in loaders[:_SCOUTS]]
    whole = _Fixed(target, tuple(slice(0, length) for length in grid.shape), [_COARSE])

    def roughly(load: Loader) -> tuple[Deformation, Array]:
        moving = load()
        deformation = whole.register(moving, Deformation.linear(grid, centre_mm, np.zeros(3)))
        return deformation, sample(moving.gland, deformation.points(grid, moving.grid))

    starts, glands = zip(*map_threads(roughly, loaders), strict=True)
    near = _Fixed(target, _box(glands, _MARGIN_MM + 4, grid), [_MEDIUM, _FINE])
    warped = near.warp(loaders, lambda n, moving: near.register(moving, starts[n]).points(near.grid, moving.grid))
    usual_ml = np.median([atlas.volume_ml for atlas in warped.atlases])
    # Registration resists a change of size, so an unusual gland is reached in steps, each from the last one's size.
    for _ in range(_RESIZINGS):
        found_ml = millilitres((warped.vote > 0.5).sum(), grid.spacing_mm)
        if not found_ml or usual_ml / _UNUSUAL_RATIO < found_ml < usual_ml * _UNUSUAL_RATIO:
            break
        warped = align(target, loaders, warped.spread(warped.vote, grid))
    return warped.spread(warped.vote, grid)


def align(
    target: Target,
    loaders: Sequence[Loader],
    guide: Array,
    pull: float = 0.0,
    margin_mm: float = _MARGIN_MM,
    scanned: Array | None = None,
) -> Warped:
    """Register atlases to a target.

    Parameters
    ----------
    target
        The normalised scan on the working grid.
    loaders
        One for each atlas.
    guide
        A rough likelihood of the gland on the same grid, which gives each atlas its first position and size.
    pull
        How strongly the guide also draws the atlases' outlines to its own, beside a descriptor channel's 1.
    margin_mm
        How far around the guide's gland the result reaches.
    scanned
        The voxels of the target that are compared, if not all.
    """
    mask = _guide_mask(guide)
    near = _Fixed(
        target, bounding_box(mask, margin_mm, target.grid.spacing_mm), [_MEDIUM, _FINE, _FINEST], guide, pull, scanned
    )

    def place(_: int, moving: Moving) -> Array:
        return near.register(moving, _matching_size(mask, target.grid, moving)).points(near.grid, moving.grid)

    return near.warp(loaders, place)


def _align_by_bsplines(target: Target, loaders: Sequence[Loader], guide: Array) -> Warped:
    """As `align`, but by B-splines on localised mutual information, as in the first paper."""
    mask, grid = _guide_mask(guide), target.grid
    near, inner = (bounding_box(mask, margin_mm, grid.spacing_mm) for margin_mm in (_MARGIN_MM, _BSPLINE_MARGIN_MM))

    def place(_: int, moving: Moving) -> Array:
        images = target.image[inner], grid.crop(inner), intensity(moving.channels), moving.grid
        return bspline.register(*images, _matching_size(mask, grid, moving)).points(grid.crop(near), moving.grid)

    return _Fixed(target, near).warp(loaders, place)


def uses_appearance_model(parameters: Parameters) -> bool:
    """Whether the appearance model, if the library has one, places the atlases and joins their vote."""
    return parameters.method == "auto" and parameters.recipe.appearance_model


def registers_alike(first: Parameters, second: Parameters) -> bool:
    """Whether `register` gives the same under two settings, so that only the fusion differs."""
    same_atlases = (first.preset, first.atlas_count) == (second.preset, second.atlas_count)
    return same_atlases and uses_appearance_model(first) == uses_appearance_model(second)


def _choose_guided(library: Library, surroundings: Array, similarity: float) -> list[tuple[Atlas, bool]]:
    """The few atlases that are enough beside a guide."""
    if all(not atlas.is_template for atlas in library.atlases):
        return choose(library, surroundings, _GUIDED_SCANS)
    chosen = choose(library, surroundings, _GUIDED_SCANS + _GUIDED_TEMPLATES, _GUIDED_TEMPLATES)
    # Single scans outvote templates, which suits only a scan of their own scanner.
    scans = [pair for pair in chosen if not pair[0].is_template]
    return [pair for pair in chosen if pair not in scans[round(_GUIDED_SCANS * similarity) :]]


def register(
    voxels: Array,
    scan: Grid,
    location: Location,
    library: Library,
    parameters: Parameters,
    outline: Array | None = None,
) -> Registration:
    """Choose the atlases most like a scan, and warp them onto it.

    They are placed by the user's outline, or else by the appearance model, or else by a few atlases that scout.

    Parameters
    ----------
    voxels, scan
        The upright scan and its grid.
    location
        What `locate.find_gland` returned for it.
    library, parameters
        The atlases, how many to take, and the kind of registration.
    outline
        The user's outline, as a likelihood on the location's grid.
    """
    prediction = location.prediction if outline is None and uses_appearance_model(parameters) else None
    guide = prediction.likelihoods[..., 0] if prediction else outline
    surroundings = thumbnail(voxels, scan, location.centre_mm)
    if guide is None or parameters.atlas_count:
        chosen = choose(library, surroundings, parameters.atlas_count or _UNGUIDED_ATLASES)
    else:
        chosen = _choose_guided(library, surroundings, location.prediction.similarity if location.prediction else 1.0)
    loaders = [partial(Moving.of, *pair) for pair in chosen]
    if guide is not None:
        pull = 0.0 if outline is None else _OUTLINE_PULL
        return Registration(location, align(location.target, loaders, guide, pull), guide, prediction)
    guide = scout(location.target, loaders, location.centre_mm)
    if not parameters.recipe.bspline_registration:
        return Registration(location, align(location.target, loaders, guide), guide, None)
    target = Target.on(location.target.grid, voxels, scan, prepare_as_published)
    loaders = [partial(Moving.of, *pair, prepare_as_published) for pair in chosen]
    return Registration(location, _align_by_bsplines(target, loaders, guide), None, None)
