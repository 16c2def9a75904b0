"""Bringing atlases into the shape of a scan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .arrays import Array, Box, bounding_box, largest_component, sample
from .atlas.atlas import Atlas
from .fusion.voting import vote_likelihood, vote_weights
from .imaging.grid import Grid, moments, resample
from .imaging.intensity import normalise
from .imaging.target import Normaliser, Target
from .parallel import map_threads
from .registration.descriptor import CHANNELS, describe, intensity, mirror
from .registration.discrete import Deformation, Level, Search, soften

_MARGIN_MM = 12.0
_COARSE = Level((2, 4, 4), (3, 5, 5), (2, 2, 2), 7, coupling=0.5)
_MEDIUM = Level((1, 2, 2), (2, 4, 4), (2, 2, 2), 6)
_FINE = Level((1, 2, 2), (1, 2, 2), (2, 2, 2), 4)
_FINEST = Level((1, 1, 1), (0, 2, 2), (1, 4, 4), 3, coupling=0.5)
_SCOUTS = 6


@dataclass(frozen=True, eq=False)
class Moving:
    """An atlas ready to register. Channels: the descriptor, then gland and transition zone."""

    atlas: Atlas
    channels: Array
    grid: Grid

    @classmethod
    def of(cls, atlas: Atlas, normaliser: Normaliser = normalise) -> "Moving":
        target, labels = atlas.working(normaliser)
        # An unlabelled slice at each end closes a gland that touches the end of its scan.
        channels = np.empty((len(labels) + 2, *labels.shape[1:3], CHANNELS + 2), np.float32)
        channels[1:-1, ..., :CHANNELS], channels[1:-1, ..., CHANNELS:] = describe(target.image), labels
        channels[[0, -1]] = channels[[1, -2]]
        channels[[0, -1], ..., CHANNELS:] = 0
        start_mm = target.grid.position_mm(np.array([-1, 0, 0]))
        return cls(atlas, channels, Grid(channels.shape[:3], target.grid.spacing_mm, start_mm))

    @property
    def gland(self) -> Array:
        return self.channels[..., CHANNELS]

    def mirrored(self) -> "Moving":
        start_mm = self.grid.start_mm - 2 * self.grid.centre_mm * [0, 0, 1]
        return Moving(self.atlas, mirror(self.channels), replace(self.grid, start_mm=start_mm))


@dataclass(frozen=True, eq=False)
class Warped:
    """Atlases on a box of the target. The first axis of each array counts atlases."""

    box: Box
    #: The target, cropped to the box.
    target: Target
    atlases: list[Atlas]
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


def prepare(chosen: Sequence[tuple[Atlas, bool]], normaliser: Normaliser = normalise) -> list[Moving]:
    """Each atlas, mirrored where its flag says so."""
    distinct = list({atlas.id: atlas for atlas, _ in chosen}.values())
    plain = {moving.atlas.id: moving for moving in map_threads(lambda atlas: Moving.of(atlas, normaliser), distinct)}
    return map_threads(lambda pair: plain[pair[0].id].mirrored() if pair[1] else plain[pair[0].id], chosen)


def _register(
    target: Target,
    fixed: Array,
    movings: Sequence[Moving],
    starts: Sequence[Deformation],
    levels: Sequence[Level],
    pull: float = 0,
) -> list[Deformation]:
    """With a ``pull``, ``fixed`` has one more channel, which is compared with each atlas's gland at that weight."""
    weights = np.array([1] * CHANNELS + [pull] * (pull > 0), np.float32)
    searches = [Search(fixed * weights, target.valid, target.grid, level) for level in levels]

    def run(pair: tuple[Moving, Deformation]) -> Deformation:
        moving, deformation = pair
        channels = moving.channels[..., : len(weights)] * weights
        softened = {pooling: soften(channels, moving.grid, pooling) for pooling in {level.pooling for level in levels}}
        for search in searches:
            deformation = search.improve(deformation, *softened[search.level.pooling])
        return deformation

    return map_threads(run, zip(movings, starts, strict=True))


def _warp(box: Box, target: Target, fixed: Array, movings: Sequence[Moving], points: Callable[[int], Array]) -> Warped:
    def run(number: int) -> tuple[Array, ...]:
        where, channels = points(number), movings[number].channels
        warped = sample(channels, where)
        difference = warped[..., :CHANNELS] - fixed[..., :CHANNELS]
        distance = np.einsum("...c,...c", difference, difference)
        covered = (where[0] > 0.5) & (where[0] < len(channels) - 1.5)
        return intensity(warped), warped[..., -2].copy(), warped[..., -1].copy(), distance, covered

    parts = zip(*map_threads(run, range(len(movings))), strict=True)
    return Warped(box, target, [moving.atlas for moving in movings], *map(np.stack, parts))


def _box(glands: Array, margin_mm: float, grid: Grid) -> Box:
    """Around the place where most of the warped glands lie."""
    rough = glands.mean(axis=0)
    return bounding_box(rough >= 0.4 * rough.max(), margin_mm, grid.spacing_mm)


def scout(target: Target, movings: Sequence[Moving], centre_mm: Array) -> Array:
    """A rough likelihood of a gland near ``centre_mm``, of any size, from a wide search with the first few atlases."""
    grid, movings = target.grid, movings[:_SCOUTS]
    starts = [Deformation.linear(grid, centre_mm, np.zeros(3))] * len(movings)
    starts = _register(target, describe(target.image), movings, starts, [_COARSE])
    glands = map_threads(
        lambda n: sample(movings[n].gland, starts[n].points(grid, movings[n].grid)), range(len(movings))
    )
    box = _box(np.array(glands), _MARGIN_MM + 4, grid)
    near = target.crop(box)
    fixed = describe(near.image)
    ends = _register(near, fixed, movings, starts, [_MEDIUM, _FINE])
    warped = _warp(box, near, fixed, movings, lambda n: ends[n].points(near.grid, movings[n].grid))
    likelihood = np.zeros(grid.shape, np.float32)
    likelihood[box] = warped.vote
    return likelihood


def align(
    target: Target, movings: Sequence[Moving], guide: Array, pull: float = 0.0, margin_mm: float = _MARGIN_MM
) -> Warped:
    """Register atlases to a target.

    ``guide`` is a rough likelihood of the gland, which gives each atlas its first position and size.
    With a ``pull`` it also draws the atlases' outlines to its own.
    """
    mask = largest_component(guide >= 0.5 * guide.max())
    centre_mm, spread_mm = moments(mask, target.grid)
    scales = (moments(moving.gland > 0.5, moving.grid)[1] / spread_mm for moving in movings)
    starts = [Deformation.linear(target.grid, centre_mm, np.zeros(3), scale) for scale in scales]
    box = bounding_box(mask, margin_mm, target.grid.spacing_mm)
    target = target.crop(box)
    fixed = describe(target.image)
    if pull:
        fixed = np.concatenate([fixed, guide[box][..., None]], axis=-1, dtype=np.float32)
    ends = _register(target, fixed, movings, starts, [_MEDIUM, _FINE, _FINEST], pull)
    return _warp(box, target, fixed, movings, lambda n: ends[n].points(target.grid, movings[n].grid))


def align_as_published(target: Target, movings: Sequence[Moving], centre_mm: Array) -> Warped:
    """Register atlases by B-splines on mutual information local to the gland, as the first paper does."""
    from .registration import bspline

    grid = target.grid

    def register(moving: Moving) -> Array:
        # The B-spline method wants the atlas at the target's spacing.
        thickness = grid.spacing_mm[0] / moving.grid.spacing_mm[0]
        same = replace(
            moving.grid,
            shape=(int(np.ceil(len(moving.gland) / thickness)), *moving.grid.shape[1:]),
            spacing_mm=grid.spacing_mm,
        )
        image, gland = (resample(part, moving.grid, same) for part in (intensity(moving.channels), moving.gland))
        start = same.index(np.zeros(3)) - grid.index(centre_mm)
        points = bspline.register(
            target.image, target.valid, image, np.ones(image.shape, bool), gland, grid.spacing_mm, start
        )
        points[0] *= thickness
        return points

    points = map_threads(register, movings)
    box = _box(
        np.array([sample(moving.gland, where) for moving, where in zip(movings, points, strict=True)]), _MARGIN_MM, grid
    )
    target = target.crop(box)
    return _warp(box, target, describe(target.image), movings, lambda n: points[n][:, *box])
