"""Carrying masks from a patient's earlier scan over to today's."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from .._shared.arrays import Array, bounding_box, largest_component, millilitres, smooth
from ..corrections.outline import Outline, Start
from ..imaging.compressed import CompressedImage
from ..imaging.geometry import Geometry
from ..imaging.grid import Grid, coverage, grid_around, resample
from ..imaging.pieces import one_piece, without_specks, zones_without_specks
from ..imaging.window import Window
from ..registration.visits import MARGIN_MM, Visit, register_visits, sample_at
from ..result.case import Result
from ..structures import PERIPHERAL, TRANSITION

#: The earlier outline counts for nothing at the first local correlation, and for all from the second on. Each is the
#: larger of a fixed level and a share of the gland's median.
_MATCH, _MATCH_SHARES = (0.25, 0.45), (0.5, 0.75)
#: Masks are carried on voxels no smaller than this, in (z, y, x).
_FINEST_MM = (1.5, 0.45, 0.45)
#: It decides, by their outlines, between two slices that are equally near.
_ROUNDING_MM = 0.7


@dataclass(frozen=True, eq=False)
class Blend:
    """The earlier outline where the scans match, and today's elsewhere."""

    #: On `Carrier.grid`: negative inside, and the weight of the earlier outline.
    level: Array
    weight: Array
    volume_ml: float
    #: The mean weight over the surface.
    share: float
    #: The share of the earlier gland's place in which today's scan shows something else.
    changed_share: float


class Carrier:
    """The registration of two results' scans, around their glands.

    Parameters
    ----------
    today, prior
        Neither outline is empty. If the scans are not alike, only their outlines' centres are made to coincide.
    """

    def __init__(self, today: Result, prior: Result) -> None:
        self._today, self._prior = today, prior
        self.window, self.earlier = (Window.around([one.gland], 2 * MARGIN_MM) for one in (today, prior))
        self._found = register_visits(_visit(self.window, today), _visit(self.earlier, prior))
        self.likeness, self.is_alike = self._found.likeness, self._found.is_alike
        near = self.window.grid.crop(bounding_box(self.window.read(today.gland), 20, self.window.grid.spacing_mm))
        spacing_mm = np.maximum(near.spacing_mm, _FINEST_MM)
        self.grid = grid_around(near.centre_mm, near.spacing_mm * near.shape, spacing_mm, self.window.whole)

    @cached_property
    def _origins_mm(self) -> Array:
        return self._found.warp.positions_mm(self.grid)

    def carry(self, mask: Array) -> Array:
        """The share, on `grid`, of each voxel that a mask of the `earlier` window covers."""
        carried = np.zeros(self.grid.shape, np.float32)
        if mask.any():
            box = bounding_box(mask, 3 * _ROUNDING_MM, self.earlier.grid.spacing_mm)
            grid = self.earlier.grid.crop(box)
            reach_mm = (np.array(grid.shape) + 1) * grid.spacing_mm / 2
            axes = zip(np.moveaxis(self._origins_mm, -1, 0), grid.centre_mm.tolist(), reach_mm.tolist(), strict=True)
            near = np.logical_and.reduce([np.abs(axis - centre) < reach for axis, centre, reach in axes])
            soft = smooth(mask[box], _ROUNDING_MM, (np.inf, *grid.spacing_mm[1:]))
            carried[near] = sample_at(soft, grid, self._origins_mm[near])[0]
        return carried

    @cached_property
    def rigid(self) -> Array:
        """The 4 x 4 rigid motion, from the earlier scan's LPS mm to today's, that is nearest to the registration."""
        grid = self._found.grid
        inside = self._todays_gland(grid) > 0
        now = self.window.to_lps(grid.position_mm(np.argwhere(inside)))
        then = self.earlier.to_lps(self._found.warp.positions_mm(grid)[inside])
        left, _, right = np.linalg.svd((now - now.mean(axis=0)).T @ (then - then.mean(axis=0)))
        turn = left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
        return np.block([[turn, (now.mean(axis=0) - turn @ then.mean(axis=0))[:, None]], [np.eye(4)[3:]]])

    def guide(self, mask: sitk.Image) -> tuple[CompressedImage, Array | None]:
        """An earlier lesion on today's grid, and its centre in LPS mm. It is empty and None if it lies elsewhere."""
        carried = self.carry(self.earlier.read(mask) != 0)
        if carried.max() < 0.1:
            return CompressedImage.of_voxels(np.zeros((1, 1, 1), np.uint8), Geometry.of(self.window.image)), None
        centre_lps = self.window.to_lps(self.grid.position_mm(np.array(ndimage.center_of_mass(carried))))
        own = self._own_grid(carried > 0)
        carried = resample(carried, self.grid, own)
        inside = (carried >= _level_for_volume(carried)).astype(np.uint8)
        return self._compressed(inside, own), centre_lps

    @cached_property
    def blend(self) -> Blend:
        grid, coarse = self.grid, self._found.grid
        today = self._todays_gland(grid)
        carried = self.carry(self.earlier.read(self._prior.gland) != 0)
        if not self.is_alike or carried.max() < 0.5:
            return Blend(0.5 - today, np.zeros_like(today), self._today.volume_ml, 0.0, 0.0)
        carried += 0.5 - _level_for_volume(carried)
        match = self._found.match
        within = match[(resample(carried, grid, coarse) > 0.5) & np.isfinite(match)]
        ramp = np.maximum(_MATCH, np.multiply(_MATCH_SHARES, np.median(within) if within.size else 1))
        weight = resample(np.interp(np.nan_to_num(match), ramp, (0, 1)), coarse, grid) * coverage(coarse, grid)
        changed_share = float(np.count_nonzero(within < ramp.mean()) / max(within.size, 1))
        wide = grid_around(grid.centre_mm, grid.spacing_mm * grid.shape, np.maximum(grid.spacing_mm, 1.5))

        def distance_mm(soft: Array) -> Array:
            """Signed. Close to the surface it follows the fine voxels, and further off the wide ones."""
            inside = resample(soft, grid, wide) > 0.5
            inwards, outwards = (ndimage.distance_transform_edt(side, wide.spacing_mm) for side in (inside, ~inside))
            return np.asarray((0.5 - soft) * 2 * resample(inwards + outwards, wide, grid))

        level = one_piece(weight * distance_mm(carried) + (1 - weight) * distance_mm(today))
        inside = level < 0
        share = float(weight[inside & ~ndimage.binary_erosion(inside)].mean())
        return Blend(level, weight, millilitres(np.count_nonzero(inside), grid.spacing_mm), share, changed_share)

    def outline(self) -> Start:
        """The gland, zones and likelihood of the `blend`, on today's grid."""
        blend, start = self.blend, self._today.history.start
        likelihood = 255 * blend.weight * np.clip(0.5 - blend.level / 4, 0, 1)
        likelihood += (1 - blend.weight) * resample(self.window.read(start.likelihood), self.window.grid, self.grid)
        own = self._own_grid((blend.level < 0) | (likelihood > 2))
        gland = largest_component(without_specks(resample(blend.level, self.grid, own) < 0, own.spacing_mm))
        zones, transition = None, self._transition(blend.weight)
        if transition is not None:
            labels = np.where(resample(transition, self.grid, own) > 0.5, TRANSITION.label, PERIPHERAL.label) * gland
            zones = self._compressed(zones_without_specks(labels.astype(np.uint8), own.spacing_mm), own)
        likelihood = self._compressed(resample(likelihood, self.grid, own).round(), own)
        return replace(start, outline=Outline(self._compressed(gland, own), zones), likelihood=likelihood)

    def _transition(self, weight: Array) -> Array | None:
        """The transition zone's share of the gland at each place, also a little beyond either outline."""

        def share(transition: Array, gland: Array) -> Array:
            wider = [smooth(mask, 3, self.grid.spacing_mm) for mask in (transition, gland)]
            return np.asarray((transition + 0.02 * wider[0]) / (gland + 0.02 * wider[1] + 1e-12))

        now = then = None
        if self._today.zones is not None:
            zones = self.window.read(self._today.zones)
            now = share(*(resample(m, self.window.grid, self.grid) for m in (zones == TRANSITION.label, zones != 0)))
        if self._prior.zones is not None:
            zones = self.earlier.read(self._prior.zones)
            then = share(self.carry(zones == TRANSITION.label), self.carry(zones != 0))
        if now is None or then is None:
            return then if now is None else now
        return np.asarray(weight * then + (1 - weight) * now)

    def _todays_gland(self, grid: Grid) -> Array:
        return resample(self.window.read(self._today.gland) != 0, self.window.grid, grid)

    def _own_grid(self, used: Array) -> Grid:
        """The box of today's own voxels that holds some of `grid`."""
        around, own = self.grid.crop(bounding_box(used, 1, self.grid.spacing_mm)), self.window.grid
        return own.crop(bounding_box(coverage(around, own), 0, own.spacing_mm))

    def _compressed(self, voxels: Array, own: Grid) -> CompressedImage:
        first = self.window.whole.index(own.start_mm).round().astype(int)
        return Window(self.window.image, tuple(map(slice, first, first + own.shape))).compressed(voxels)


def _visit(window: Window, result: Result) -> Visit:
    return Visit(window.read(result.scan.image), window.read(result.gland) != 0, window.grid)


def _level_for_volume(soft: Array) -> float:
    """The threshold at which a mask has the volume of a blurred one. At one half, thick slices would shrink it."""
    values = soft[soft > 0]
    return float(np.quantile(values, 1 - values.mean(dtype=float)))
