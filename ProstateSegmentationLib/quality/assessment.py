"""Saying when a result may be wrong."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array, Box, millilitres
from ..corrections.history import History
from ..corrections.outline import Outline
from ..errors import Flag
from ..imaging.geometry import nonzero_box, volume_ml
from ..io.reading import Scan
from ..io.stored import NOT_AXIAL
from .cut_off import CUT_SHARE, is_cut_off
from .outline import CHECK_FLAGS, OutlineCheck
from .quality import Quality
from .volume_range import Marks, corrected_range_ml

#: Of log(1 - Dice) on `predictors`, with and without the appearance model. Testing/benchmarks/quality.py fits them.
_COEFFICIENTS = {True: (-0.16, 0.43, 0.36), False: (0.01, 0.70, 0.45)}
_DOUBTFUL_DICE = 0.82
#: The range reaches at least this far each way from the logarithm of the volume: if the appearance model helped to
#: draw the outline, and if not.
_HALF_WIDTHS = {True: 0.147, False: 0.24}
#: It widens above a usual unsure share, by its own width for each further step; without that model, with 1 - Dice.
_USUAL_UNSURE_SHARE, _UNSURE_STEP, _USUAL_ERROR = 0.15, 0.025, 0.135
_DOUBTFUL_WIDENING = 1.4
#: Outlines that fail are too small far more often than too large, so only the upper limit goes on widening.
_MOST_WIDENING_DOWN = 2.0
#: How far the logarithm of the upper limit reaches at least, if a void may hide half the gland.
_HIDDEN_REACH = 0.85
_FOREIGN_MATCH = 0.2
_CAVITY_SHARE, _VOID_SHARE = 0.42, 0.02
_PLAUSIBLE_ML = (10, 250)
_THICKEST_SLICE_MM, _COARSEST_PIXEL_MM = 6.0, 2.1

#: Doubts about the outline, which a person's approval answers. Every other flag is a note about the scan.
OUTLINE_FLAGS = (
    "uncertain",
    "implausible_volume",
    "prior_doubtful",
    "prior_changed",
    "filled_slices",
    "unconfirmed",
    *CHECK_FLAGS,
)
MASK_FLAGS = ("implausible_volume", "cut_off")
#: Notes under which even a perfect outline gives a wrong volume.
VOLUME_FLAGS = ("cut_off", "voxel_size")
_CUT_OFF = Flag("cut_off", "The scan ends inside the gland, so the volume is a lower bound and gives no PSA density.")
#: No mask shows this doubt, so only a person's approval answers it.
_CONTINUES = Flag(
    "cut_off",
    "The gland seems to go on beyond the outline and the scan's end, so the volume is a lower bound and gives no "
    "PSA density; check the first and last slices.",
)


@dataclass(frozen=True)
class Evidence:
    """What is known of a result without a reference."""

    #: Correlation of the gland's wider surroundings with the atlases', before registration.
    match: float
    #: Mean Dice of the outline with each registered atlas.
    atlas_agreement: float
    #: Soft Dice of the outline with the appearance model (``by_appearance``), or else with the scouting atlases.
    second_opinion: float
    #: One less the mean of the fused likelihood within the outline.
    unsure_share: float
    by_appearance: bool
    #: Whether the appearance model also helped to draw the outline, as it does under the default method.
    drawn_by_appearance: bool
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
    #: The atlases' cross-section on the first or last slice of the scan, as a share of their largest.
    vote_at_scan_end: float = 0.0
    #: Whether the slices were acquired across the body, whatever grid they have been resampled to since.
    is_axial: bool = True
    #: What the pelvis contradicts in the scan's header.
    header_flags: tuple[Flag, ...] = ()


def predictors(evidence: Evidence) -> list[float]:
    """The terms of which log(1 - Dice) is taken to be a weighted sum."""
    return [1.0, *np.log(np.maximum([1 - evidence.second_opinion, 1 - evidence.atlas_agreement], 0.01))]


def shows_no_gland(evidence: Evidence) -> bool:
    """Whether the outline is of something else: its surroundings are foreign, and the opinions differ widely."""
    if evidence.header_flags:
        return False  # The pelvis was recognised, at another voxel size.
    return evidence.match < _FOREIGN_MATCH and min(evidence.second_opinion, evidence.atlas_agreement) < 0.72


def _doubts(e: Evidence, estimated_dice: float) -> Iterator[Flag]:
    if estimated_dice < _DOUBTFUL_DICE or e.unrecognised:
        yield Flag("uncertain", "The evidence for this outline is weak or conflicting; check every slice.")
    if e.match < _FOREIGN_MATCH or e.surroundings_fit < 0.5 or e.fit < 0.35:
        yield Flag("unlike_atlases", "This scan is unlike any atlas; check that it is a T2 scan of an intact prostate.")
    elif not 0.15 < e.brightness < 1.8:
        yield Flag("unlike_t2", "The gland's brightness beside muscle and fat is not that of T2; check the sequence.")
    if e.fluid_share > _CAVITY_SHARE:
        yield Flag(
            "cavity", "The outline encloses a bright pool, such as a surgical cavity or a cyst; check the volume."
        )
    if e.void_share > _VOID_SHARE:
        yield Flag("signal_void", "There is no signal in or beside the gland, so part of it may be hidden.")
    if not e.is_axial:
        yield NOT_AXIAL
    elif e.spacing_mm[0] > _THICKEST_SLICE_MM or max(e.spacing_mm[1:]) > _COARSEST_PIXEL_MM:
        yield Flag("coarse_voxels", "The voxels are too coarse for a reliable outline; use a dedicated prostate T2.")


def mask_flags(gland: sitk.Image, scan: sitk.Image) -> Iterator[Flag]:
    """The doubts that any outline of a scan raises by itself, whoever drew it.

    Parameters
    ----------
    gland
        Non-zero in the gland, on the grid of ``scan``.
    scan
        The image.

    Returns
    -------
    Flags whose codes are among `MASK_FLAGS`.
    """
    mask = sitk.GetArrayViewFromImage(gland)
    box = nonzero_box(mask)
    return _mask_flags(mask[box], box, scan)


def _mask_flags(mask: Array, box: Box, scan: sitk.Image) -> Iterator[Flag]:
    size_ml = millilitres(np.count_nonzero(mask), scan.GetSpacing())
    if not _PLAUSIBLE_ML[0] <= size_ml <= _PLAUSIBLE_ML[1]:
        yield Flag("implausible_volume", f"A volume of {size_ml:.0f} mL is rare for a prostate; check the outline.")
    if size_ml and is_cut_off(mask, box, sitk.GetArrayViewFromImage(scan)):
        yield _CUT_OFF


def _with_mask_flags(flags: Iterable[Flag], judged: Iterable[Flag], continues: bool) -> tuple[Flag, ...]:
    """At most one flag of each code, with those that an outline raises replaced by the newly ``judged`` ones."""
    others = [flag for flag in flags if flag.code not in (*MASK_FLAGS, *CHECK_FLAGS)]
    if continues:
        others.append(_CONTINUES)
    return tuple({flag.code: flag for flag in (*others, *judged)}.values())


def _volume_ml(outline: Outline) -> float:
    return millilitres(np.count_nonzero(outline.gland.cropped()), outline.gland.geometry.spacing)


def reassess(quality: Quality, scan: Scan, history: History) -> Quality:
    """Judge an outline that a person has changed or supplied, and give its volume a range if it began as automatic.

    Parameters
    ----------
    quality
        That of the outline before. The doubts that no outline shows stay until an approval.
    scan
        The scan.
    history
        The present outline, and how it came about.
    """
    outline, start, automatic = history.outline, history.start, history.automatic
    judged = list(_mask_flags(outline.gland.cropped(), outline.gland.box, scan.image))
    marks = Marks()
    if start.by_person or outline != start.outline:
        shown = (automatic or quality.shown) if start.by_person else start.outline
        check = OutlineCheck(scan, outline, shown, history.step.corrections)
        judged += check.flags(is_supplied=start.by_person)
        marks = check.marks()
    flags = _with_mask_flags((*quality.cleared, *quality.flags), judged, quality.may_continue)
    quality = replace(quality, doubtful=bool(flags), flags=flags, cleared=())
    automatic_range_ml = quality.automatic_range_ml or quality.volume_range_ml
    if automatic is None or automatic_range_ml is None:
        return replace(quality, volume_range_ml=None)
    limits_ml: tuple[float, float] | None = automatic_range_ml
    if outline.gland.is_empty:
        limits_ml = None
    elif outline.gland != automatic.gland:
        doubtful = any(flag.code in CHECK_FLAGS for flag in flags)
        sizes_ml = _volume_ml(automatic), _volume_ml(outline)
        limits_ml = corrected_range_ml(automatic_range_ml, *sizes_ml, marks, doubtful=doubtful)
    return replace(quality, volume_range_ml=limits_ml, automatic_range_ml=automatic_range_ml)


def after_approval(quality: Quality, scan: Scan, gland: sitk.Image) -> Quality:
    """Set aside the doubts about an outline that a person has checked. The notes about the scan stay."""
    flags = (*quality.cleared, *quality.flags)
    answered = set(OUTLINE_FLAGS)
    if quality.may_continue and all(flag.code != "cut_off" for flag in mask_flags(gland, scan.image)):
        answered.add("cut_off")
    cleared = tuple(flag for flag in flags if flag.code in answered)
    notes = tuple(flag for flag in flags if flag.code not in answered)
    return replace(quality, doubtful=any(flag.code in VOLUME_FLAGS for flag in notes), flags=notes, cleared=cleared)


def without_approval(quality: Quality) -> Quality:
    """Bring back the doubts that an approval set aside."""
    flags = (*quality.cleared, *quality.flags)
    return replace(quality, doubtful=bool(flags), flags=flags, cleared=())


def _estimated_error(evidence: Evidence) -> float:
    """The expected 1 - Dice."""
    return float(np.clip(np.exp(np.dot(_COEFFICIENTS[evidence.by_appearance], predictors(evidence))), 0.05, 1))


def _range_ml(evidence: Evidence, size_ml: float, *, doubtful: bool) -> tuple[float, float]:
    """The limits of the true volume, given the outlined one."""
    if evidence.drawn_by_appearance:
        widening = 1 + (evidence.unsure_share - _USUAL_UNSURE_SHARE) / _UNSURE_STEP
    else:
        widening = _estimated_error(evidence) / _USUAL_ERROR
    widening = max(widening, _DOUBTFUL_WIDENING if doubtful else 1.0)
    half_width = _HALF_WIDTHS[evidence.drawn_by_appearance]
    down, up = half_width * min(widening, _MOST_WIDENING_DOWN), half_width * widening
    if evidence.void_share > _VOID_SHARE:
        up = max(up, _HIDDEN_REACH)
    return size_ml * math.exp(-down), size_ml * math.exp(up)


def assess(evidence: Evidence, gland: sitk.Image, scan: Scan) -> Quality:
    """Judge an automatic outline.

    Parameters
    ----------
    evidence
        What `stages.evidence.evidence` measured.
    gland
        The outline, non-zero in the gland, on the scan's grid.
    scan
        The scan, whose own flags are kept.

    Returns
    -------
    Its quality. Any flag makes it doubtful, and under one of `VOLUME_FLAGS` it has no volume range.
    """
    estimated_dice = 1 - _estimated_error(evidence)
    found = [*evidence.header_flags, *scan.flags, *_doubts(evidence, estimated_dice)]
    continues = evidence.vote_at_scan_end > CUT_SHARE
    flags = _with_mask_flags(found, mask_flags(gland, scan.image), continues)
    limits_ml = None
    if not any(flag.code in VOLUME_FLAGS for flag in flags):
        limits_ml = _range_ml(evidence, volume_ml(gland), doubtful=bool(flags))
    return Quality(
        round(estimated_dice, 2),
        bool(flags),
        flags,
        evidence.review_slices,
        evidence.slice_axis,
        limits_ml,
        may_continue=continues,
    )
