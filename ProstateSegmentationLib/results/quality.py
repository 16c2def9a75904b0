"""Saying when a result may be wrong."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import bounding_box
from ..errors import Flag
from ..imaging.geometry import volume_ml
from ..io.reading import Scan
from .result import Quality

#: Of log(1 - Dice) on `predictors`, with and without the appearance model. Testing/benchmarks/quality.py fits them.
_COEFFICIENTS = {True: (-0.08, 0.68, 0.12), False: (-0.17, 1.03, 0.02)}
_DOUBTFUL_DICE = 0.84
MASK_FLAGS = ("implausible_volume", "cut_off")
_FOREIGN_MATCH = 0.2
_PLAUSIBLE_ML = (10, 250)
_THICKEST_SLICE_MM, _COARSEST_PIXEL_MM = 6.0, 2.1


@dataclass(frozen=True)
class Evidence:
    """What is known of a result without a reference."""

    #: Correlation of the gland's wider surroundings with the atlases', before registration.
    match: float
    #: Mean Dice of the outline with each registered atlas.
    atlas_agreement: float
    #: Soft Dice of the outline with the appearance model (``by_appearance``), or else with the scouting atlases.
    second_opinion: float
    by_appearance: bool
    #: Whether there is an appearance model, and it saw no gland.
    unrecognised: bool
    #: Correlation of the scan with the registered atlases, in and just around the gland, and outside it.
    fit: float
    surroundings_fit: float
    #: The gland's brightness, from that of muscle (0) to that of fat (1).
    brightness: float
    #: The share of the gland's core that is one pool of fluid.
    fluid_share: float
    #: The share of the gland and its rim that has no signal.
    void_share: float
    #: The scan's, in upright (z, y, x) order.
    spacing_mm: tuple[float, ...]
    review_slices: tuple[int, ...]
    slice_axis: int


def predictors(evidence: Evidence) -> list[float]:
    return [1.0, *np.log(np.maximum([1 - evidence.second_opinion, 1 - evidence.atlas_agreement], 0.01))]


def shows_no_gland(evidence: Evidence) -> bool:
    """Whether the outline is of something else: its surroundings are foreign, and the opinions differ widely."""
    return evidence.match < _FOREIGN_MATCH and min(evidence.second_opinion, evidence.atlas_agreement) < 0.72


def _doubts(e: Evidence, estimated_dice: float) -> Iterator[Flag]:
    if estimated_dice < _DOUBTFUL_DICE or e.unrecognised:
        yield Flag("uncertain", "The evidence for this outline is weak or conflicting; check every slice.")
    if e.match < _FOREIGN_MATCH or e.surroundings_fit < 0.5 or e.fit < 0.35:
        yield Flag("unlike_atlases", "This scan is unlike any atlas; check that it is a T2 scan of an intact prostate.")
    elif not 0.15 < e.brightness < 1.8:
        yield Flag("unlike_t2", "The gland's brightness beside muscle and fat is not that of T2; check the sequence.")
    if e.fluid_share > 0.4:
        yield Flag(
            "cavity", "The outline encloses a bright pool, such as a surgical cavity or a cyst; check the volume."
        )
    if e.void_share > 0.02:
        yield Flag("signal_void", "There is no signal in or beside the gland, so part of it may be hidden.")
    if max(e.spacing_mm[1:]) > max(e.spacing_mm[0], _COARSEST_PIXEL_MM):
        yield Flag(
            "not_axial", "The slices are sagittal or coronal, which is less accurate; use the axial T2 if there is one."
        )
    elif e.spacing_mm[0] > _THICKEST_SLICE_MM or max(e.spacing_mm[1:]) > _COARSEST_PIXEL_MM:
        yield Flag("coarse_voxels", "The voxels are too coarse for a reliable outline; use a dedicated prostate T2.")


def _cut_share(gland: sitk.Image, scan: sitk.Image) -> float:
    """The largest cross-section on a face of the scanned box, as a share of the largest one parallel to it."""
    voxels = sitk.GetArrayViewFromImage(scan)
    mask = sitk.GetArrayViewFromImage(gland)[bounding_box(voxels > voxels.min(), 0, (1, 1, 1))]
    profiles = (np.count_nonzero(mask, axis=others) for others in ((1, 2), (0, 2), (0, 1)))
    return float(max(max(areas[0], areas[-1]) / max(areas.max(), 1) for areas in profiles))


def mask_flags(gland: sitk.Image, scan: sitk.Image) -> Iterator[Flag]:
    """The doubts that any outline of a scan raises by itself, whoever drew it. Their codes are `MASK_FLAGS`."""
    if not _PLAUSIBLE_ML[0] <= (size_ml := volume_ml(gland)) <= _PLAUSIBLE_ML[1]:
        yield Flag("implausible_volume", f"A volume of {size_ml:.0f} mL is rare for a prostate; check the outline.")
    if _cut_share(gland, scan) > 0.45:
        yield Flag(
            "cut_off", "The scan ends inside the gland, so the volume is a lower bound and gives no PSA density."
        )


def assess(evidence: Evidence, gland: sitk.Image, scan: Scan) -> Quality:
    """Judge the automatic outline ``gland`` of a scan. Any flag makes it doubtful."""
    error = np.exp(np.dot(_COEFFICIENTS[evidence.by_appearance], predictors(evidence)))
    estimated_dice = float(np.clip(1 - error, 0, 0.95))
    flags = (*scan.flags, *_doubts(evidence, estimated_dice), *mask_flags(gland, scan.image))
    return Quality(round(estimated_dice, 2), bool(flags), flags, evidence.review_slices, evidence.slice_axis)
