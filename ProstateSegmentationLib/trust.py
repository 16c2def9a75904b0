"""Gathering the evidence on which a result's quality is judged."""

import numpy as np

from .arrays import Array, smooth
from .estimation import Estimate
from .imaging.frame import Frame
from .results.metrics import dice
from .results.quality import Evidence

_REVIEW_SLICES = 3


def _soft_dice(likelihood: Array, gland: Array) -> float:
    return float(2 * likelihood[gland].sum() / (likelihood.sum() + gland.sum()))


def _cut_share(gland: Array) -> float:
    """The largest cross-section on a face of the grid, as a share of the largest one parallel to it."""
    profiles = (gland.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1)))
    return float(max(max(areas[0], areas[-1]) / areas.max() for areas in profiles))


def _review_slices(estimate: Estimate, gland: Array, frame: Frame) -> tuple[int, ...]:
    """The slices with the most area on which the opinions and the outline differ."""
    appearance = estimate.found.appearance
    opinions = [estimate.vote] if appearance is None else [estimate.vote, appearance[..., 0]]
    doubt = np.sum([(opinion - gland) ** 2 for opinion in opinions], axis=(0, 2, 3))
    positions_mm = estimate.grid.start_mm[0] + np.argsort(-doubt, kind="stable") * estimate.grid.spacing_mm[0]
    own = np.clip(np.round(positions_mm / frame.grid.spacing_mm[0]), 0, frame.grid.shape[0] - 1)
    return tuple(dict.fromkeys(frame.slice_number(int(index)) for index in own))[:_REVIEW_SLICES]


def evidence(estimate: Estimate, phi: Array, frame: Frame) -> Evidence:
    """Measure how the atlases, the appearance model and the scan bear out the outline ``phi < 0``."""
    warped, spacing_mm, gland = estimate.warped, estimate.grid.spacing_mm, phi < 0
    inside, near = gland[warped.box], phi[warped.box] < 6
    expected = np.einsum("a...,a...", warped.images, warped.weights)
    seen = smooth(warped.target.image, 1.0, spacing_mm)
    views = estimate.found.views
    return Evidence(
        volume_ml=float(gland.sum() * spacing_mm.prod() / 1000),
        match=estimate.found.match,
        atlas_agreement=float(np.mean([dice(labels > 0.5, inside) for labels in warped.glands])),
        fit=float(np.corrcoef(expected[near], seen[near])[0, 1]),
        appearance_agreement=None
        if views is None
        else float(np.mean([_soft_dice(view[..., 0], gland) for view in views])),
        cut_share=_cut_share(gland),
        spacing_mm=tuple(frame.grid.spacing_mm),
        review_slices=_review_slices(estimate, gland, frame),
        slice_axis=frame.slice_axis,
    )
