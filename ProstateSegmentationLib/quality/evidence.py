"""Gathering the evidence on which a result's quality is judged."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from .._shared.arrays import Array, Box, dice, largest_component, smooth
from ..errors import Flag
from ..imaging.grid import Grid, coverage, resample
from ..imaging.pieces import without_specks
from ..imaging.target import Target
from ..imaging.upright import UprightScan
from .assessment import Evidence
from .header import is_axial

#: The third slice worth a look lies this far below the base: this many slices, or more where they are thin.
_BELOW_BASE_SLICES, _BELOW_BASE_MM = 3, 7.0


@dataclass(frozen=True, eq=False)
class StageOutputs:
    """What the stages found on the way to an automatic outline."""

    #: The working grid, and the fused likelihood on it.
    grid: Grid
    likelihood: Array
    #: Likelihoods on that grid: each view of the appearance model, or else the scouting atlases' vote.
    second_opinions: Sequence[Array]
    #: The box of that grid onto which the atlases were warped, and the normalised scan in it.
    box: Box
    target: Target
    #: On the box. The first axis of the first two counts atlases.
    atlas_images: Array
    atlas_glands: Array
    vote: Array
    #: Where the search put the gland.
    centre_mm: Array
    #: As in `Evidence`.
    match: float
    by_appearance: bool
    drawn_by_appearance: bool
    unrecognised: bool
    header_flags: tuple[Flag, ...]


def _soft_dice(likelihood: Array, gland: Array) -> float:
    return float(2 * likelihood[gland].sum() / (likelihood.sum() + gland.sum()))


def _review_slices(found: StageOutputs, phi: Array, opinion: Array, upright: UprightScan) -> tuple[int, ...]:
    """The outline's last slice at the base and at the apex, one by the bladder neck, and one of the middle third.

    The ends are taken whatever the opinions say, since they tend to agree there even when they are wrong. The middle
    slice is where the second ``opinion``, a likelihood on the grid of ``phi``, differs most from the outline.
    """
    box, grid = found.box, found.target.grid
    slice_mm = upright.grid.spacing_mm[0]
    own = Grid(
        (upright.grid.shape[0], *grid.shape[1:]),
        np.array([slice_mm, *grid.spacing_mm[1:]]),
        np.array([0, *grid.start_mm[1:]]),
    )
    distances = np.where(coverage(found.grid, own), resample(phi, found.grid, own), np.inf)
    outlined, depths = without_specks(distances < 0, own.spacing_mm).any(axis=(1, 2)), distances.min(axis=(1, 2))
    apex, base = np.flatnonzero(outlined | (depths == depths.min()))[[0, -1]]
    length = base - apex + 1
    neck = base - min(max(_BELOW_BASE_SLICES, round(_BELOW_BASE_MM / slice_mm)), length // 3)

    differences = np.abs(opinion[box] - (phi[box] < 0)).sum(axis=(1, 2))
    doubt = np.interp(own.indices_in(grid)[0], np.arange(len(differences)), differences)
    # Whoever looks at a slice sees its neighbours too.
    doubt[max(neck - 1, 0) :] = 0
    doubt = ndimage.convolve1d(doubt, [1, 1.01, 1], mode="constant")
    first, last = apex + (length + 1) // 3, base - (length + 1) // 3
    middle = first + np.argmax(doubt[first : max(first, last) + 1])
    return tuple(dict.fromkeys(upright.slice_number(int(index)) for index in (base, apex, neck, middle)))


def _vote_at_scan_end(found: StageOutputs, scan: Grid) -> float:
    """The atlases' cross-section on the first or last slice of the scan, as a share of their largest."""
    grid = found.target.grid
    areas = np.count_nonzero(found.vote > 0.5, axis=(1, 2))
    positions = scan.indices_in(grid)[0][[0, -1]]
    ends = np.interp(positions, np.arange(len(areas)), areas) * (
        np.abs(positions - positions.clip(0, len(areas) - 1)) < 1
    )
    return float(ends.max() / max(areas.max(), 1))


class _Tissues:
    """The scan around an outline, beside what the atlases expect there."""

    def __init__(self, found: StageOutputs, phi: Array, upright: UprightScan) -> None:
        spacing_mm = found.grid.spacing_mm
        self.phi = phi[found.box]
        self.expected, self.seen = found.atlas_images.mean(axis=0), smooth(found.target.image, 1.0, spacing_mm)
        raw = resample(upright.voxels, upright.grid, found.target.grid)
        raw = smooth(raw - raw.min(), 1.0, spacing_mm)
        # The blur is wide, to take out a coil's shading and yet keep the contrast between organs.
        self.relative = raw / (smooth(raw, 20.0, spacing_mm) + 1e-30)
        self.gland = self.phi <= max(self.phi.min(), 0)
        self.near = self.gland | (self.phi < 6)
        self.outside = self.phi >= min(self.phi.max(), 3)
        # The rear third holds the bright peripheral zone, and behind it rectal gas is rightly black.
        rows = np.flatnonzero(self.gland.any(axis=(0, 2)))
        self.front = (np.arange(self.phi.shape[1]) <= rows[len(rows) * 2 // 3])[:, None]

    def fit(self, where: Array) -> float:
        a, b = self.expected[where], self.seen[where]
        return float(np.mean((a - a.mean()) * (b - b.mean())) / (a.std() * b.std() + 1e-12))

    def brightness(self) -> float:
        dark, bright = np.quantile(self.expected[self.outside], (0.2, 0.8))
        muscle, fat = (
            np.median(self.relative[self.outside & part]) for part in (self.expected <= dark, self.expected >= bright)
        )
        return float((np.median(self.relative[self.gland]) - muscle) / max(fat - muscle, 1e-3))

    def _solid(self, mask: Array) -> Array:
        """The parts of a mask that are at least two slices high and 6 mm wide."""
        return np.asarray(ndimage.binary_opening(mask, np.ones((2, 5, 5))))

    def fluid_share(self) -> float:
        core = self.phi <= max(self.phi.min(), 0.4 * self.phi.min())
        fluid = self._solid(self.relative > 1.7 * np.quantile(self.relative[self.gland], 0.2))
        return float(largest_component(fluid & core & self.front).sum() / core.sum())

    def void_share(self) -> float:
        blank = self._solid(self.relative < 0.17 * np.quantile(self.relative[self.gland], 0.6))
        return float(blank[self.near & self.front].mean())


def evidence(found: StageOutputs, phi: Array, upright: UprightScan) -> Evidence:
    """Measure how the atlases, the appearance model and the scan bear out an automatic outline.

    Parameters
    ----------
    found
        What the outline was drawn from.
    phi
        (z, y, x) on ``found.grid``: the signed distance to the outline in mm, negative inside.
    upright
        The scan.

    Returns
    -------
    What `quality.assess` judges.
    """
    others, gland = found.second_opinions, phi < 0
    tissues = _Tissues(found, phi, upright)
    return Evidence(
        match=found.match,
        atlas_agreement=float(np.mean([dice(labels > 0.5, tissues.gland) for labels in found.atlas_glands])),
        second_opinion=float(np.mean([_soft_dice(other, gland) for other in others])),
        unsure_share=float(1 - found.likelihood[found.box][tissues.gland].mean()),
        by_appearance=found.by_appearance,
        drawn_by_appearance=found.drawn_by_appearance,
        unrecognised=found.unrecognised,
        fit=tissues.fit(tissues.near),
        surroundings_fit=tissues.fit(tissues.outside),
        brightness=tissues.brightness(),
        fluid_share=tissues.fluid_share(),
        void_share=tissues.void_share(),
        spacing_mm=tuple(upright.grid.spacing_mm.tolist()),
        review_slices=_review_slices(found, phi, np.mean(others, axis=0), upright),
        slice_axis=upright.slice_axis,
        vote_at_scan_end=_vote_at_scan_end(found, upright.grid),
        is_axial=is_axial(upright.voxels, upright.grid, found.centre_mm),
        header_flags=found.header_flags,
    )
