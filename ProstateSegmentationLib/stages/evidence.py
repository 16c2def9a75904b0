"""Gathering the evidence on which a result's quality is judged."""

import numpy as np
from scipy import ndimage

from .._shared.arrays import Array, largest_component, smooth
from ..imaging.grid import resample
from ..imaging.upright import UprightScan
from ..results.metrics import dice
from ..results.quality import Evidence
from .likelihood import Estimate

_REVIEW_SLICES = 3


def _soft_dice(likelihood: Array, gland: Array) -> float:
    return float(2 * likelihood[gland].sum() / (likelihood.sum() + gland.sum()))


def _review_slices(estimate: Estimate, gland: Array, upright: UprightScan) -> tuple[int, ...]:
    """The slices with the most area on which the opinions and the outline differ."""
    opinions = [estimate.vote] if estimate.guide is None else [estimate.vote, estimate.guide]
    doubt = np.sum([(opinion - gland) ** 2 for opinion in opinions], axis=(0, 2, 3))
    positions_mm = estimate.grid.start_mm[0] + np.argsort(-doubt, kind="stable") * estimate.grid.spacing_mm[0]
    own = np.clip(np.round(positions_mm / upright.grid.spacing_mm[0]), 0, upright.grid.shape[0] - 1)
    return tuple(dict.fromkeys(upright.slice_number(int(index)) for index in own))[:_REVIEW_SLICES]


class _Tissues:
    """The scan around an outline, beside what the atlases expect there."""

    def __init__(self, estimate: Estimate, phi: Array, upright: UprightScan) -> None:
        warped, spacing_mm = estimate.warped, estimate.grid.spacing_mm
        self.phi = phi[warped.box]
        self.expected, self.seen = warped.images.mean(axis=0), smooth(warped.target.image, 1.0, spacing_mm)
        raw = resample(upright.voxels, upright.grid, warped.target.grid)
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


def evidence(estimate: Estimate, phi: Array, upright: UprightScan) -> Evidence:
    """Measure how the atlases, the appearance model and the scan bear out the outline ``phi < 0``."""
    warped, views, gland = estimate.warped, estimate.location.views, phi < 0
    tissues = _Tissues(estimate, phi, upright)
    others = [estimate.vote if estimate.guide is None else estimate.guide] if views is None else views[..., 0]
    return Evidence(
        match=estimate.location.match,
        atlas_agreement=float(np.mean([dice(labels > 0.5, tissues.gland) for labels in warped.glands])),
        second_opinion=float(np.mean([_soft_dice(other, gland) for other in others])),
        by_appearance=views is not None,
        unrecognised=estimate.location.unrecognised,
        fit=tissues.fit(tissues.near),
        surroundings_fit=tissues.fit(tissues.outside),
        brightness=tissues.brightness(),
        fluid_share=tissues.fluid_share(),
        void_share=tissues.void_share(),
        spacing_mm=tuple(upright.grid.spacing_mm),
        review_slices=_review_slices(estimate, gland, upright),
        slice_axis=upright.slice_axis,
    )
