"""The lesions in a label, and the other structures beside its gland."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import SimpleITK as sitk

from ..._shared.arrays import millilitres
from ...errors import Flag, InputError
from ...imaging.geometry import image_around, nonzero_box, spacing_mm
from ...structures import LESION, ZONES, Structure
from ..reading import Scan
from .bodies import separate_bodies
from .gaps import fill_gaps, named_slices
from .names import is_called_lesion, may_be_lesion, role_of, structure_of, words
from .opening import LabelSource, open_label
from .placing import Alignment, aligned_grid, check_place, image_of, too_small
from .roles import channels_error, find_roles, is_one_body, lesions_in_outline, members, parse_meaning, stated_segments
from .segments import Label, Segment, UnclearLabelError, Voxels, listed

MAX_LESIONS = 64
#: Unnamed values that form one body of this size are a gland with its zones or lesions.
_SMALLEST_GLAND_ML = 10.0
_INTERPOLATED = Flag("lesion_interpolated", "A lesion with a soft edge was cut at half its height; check its size.")


@dataclass(frozen=True)
class LabelRegion:
    """A lesion or another structure, as its file describes it."""

    structure: Structure
    #: uint8, 0 and 1, on the scan's grid.
    mask: sitk.Image
    #: PI-RADS, 1 to 5.
    category: int | None = None
    comment: str = ""
    tracking_uid: str = ""


@dataclass(frozen=True)
class LabelRegions:
    """What was read from a label."""

    regions: tuple[LabelRegion, ...]
    #: What was left out or changed.
    warnings: tuple[Flag, ...]

    @property
    def lesions(self) -> tuple[LabelRegion, ...]:
        return tuple(region for region in self.regions if region.structure.is_lesion)


def read_lesion_label(
    source: LabelSource, scan: Scan | sitk.Image, meaning: str | None = None, to_label: Alignment | None = None
) -> LabelRegions:
    """The lesions in a label: one for each body that the file calls a lesion.

    If it calls nothing a lesion, every value or segment counts that it does not call something else.

    Parameters
    ----------
    source, scan
        As for `read_labels`.
    meaning
        As for `read_labels`. Only its term for lesions counts here, as in "lesion=3+4", and it overrules all names.
    to_label
        Aligns a label that was drawn on another series.

    Returns
    -------
    The lesions in the order of their values, or in the file's order if they lie in several layers. Those that share a
    value come largest first.

    Raises
    ------
    InputError
        If the label has no lesion or an empty one, or does not belong to the scan.
    """
    keys = parse_meaning(meaning).get(LESION, []) if meaning else []
    label = open_label(source, scan, of_lesions=not keys)
    image = image_of(scan)
    check_place(label, [], image)
    segments = _in_order(_stated_lesions(label, keys) if keys else _evident_lesions(label))
    for segment in segments:
        check_place(replace(label, name=_title(segment, label)), [segment], image)
    found = _drawn(label, segments, segments, scan, to_label, must_cover=True)
    others = [one for one in label.segments if one not in segments and not one.is_empty and not role_of(one)]
    if keys or not others:
        return found
    message = (
        f"The lesions' file also holds {listed(others)}, which it does not call lesions, so they were left out; "
        "to count one, state the labels, such as lesion=1+2."
    )
    return replace(found, warnings=(Flag("not_lesions", message), *found.warnings))


def further_regions(
    label: Label, scan: Scan | sitk.Image, meaning: str | None, to_label: Alignment | None = None
) -> LabelRegions:
    """The named segments of an outline that are neither gland nor zone, and the lesions that ``meaning`` states.

    Those with no voxel on the scan are left out.
    """
    marked = [segment for segment in label.segments if not segment.is_empty]
    stated = lesions_in_outline(label, meaning)
    named = [] if label.has_channels else [one for one in marked if one.name and words(one.name) != "background"]
    if named:
        taken = members(find_roles(label, meaning))
        if meaning:
            taken += [one for one in named if role_of(one) in ZONES and not one.is_further]
        named = [one for one in named if one not in taken]
    segments = _in_order([one for one in marked if one in named or one in stated])
    lesions = [one for one in segments if one in stated or _is_lesion(one)]
    return _drawn(label, segments, lesions, scan, to_label, must_cover=False)


def _is_lesion(segment: Segment) -> bool:
    """What this product exported is a lesion by its code alone, since its user chose that."""
    if segment.is_further:
        return segment.kind == LESION.kind
    return is_called_lesion(segment)


def _in_order(segments: list[Segment]) -> list[Segment]:
    is_one_layer = len({segment.layer for segment in segments}) == 1
    return sorted(segments, key=lambda segment: segment.value) if is_one_layer else segments


def _title(segment: Segment, label: Label) -> str:
    return f"The lesion {segment} in {label.name}"


def _stated_lesions(label: Label, keys: list[str]) -> list[Segment]:
    if not (segments := stated_segments(label, label.segments, keys)):
        raise UnclearLabelError(
            f"{label.name} holds {listed(label.segments) or 'nothing'} and nothing for lesion={'+'.join(keys)}; "
            "correct the stated labels."
        )
    return _not_empty(list(dict.fromkeys(segments)), label)


def _evident_lesions(label: Label) -> list[Segment]:
    if label.has_channels:
        raise channels_error(label, "state the labels, such as lesion=channel2")
    if not label.segments:
        raise InputError(f"{label.name} is empty; give a label that marks the lesions.")
    segments = [one for one in label.segments if _is_lesion(one)]
    segments = segments or [one for one in label.segments if may_be_lesion(one)]
    if not segments:
        raise UnclearLabelError(
            f"{label.name} holds no lesion, only {listed(label.segments)}; "
            "give a label that marks the lesions, or state the labels, such as lesion=1."
        )
    if _holds_a_gland(label):
        raise UnclearLabelError(
            f"{label.name} holds the values {listed(segments)}, which together look like a whole gland; "
            "state the labels that are lesions, such as lesion=3."
        )
    return _not_empty(segments, label)


def _holds_a_gland(label: Label) -> bool:
    """Whether the largest of several unnamed values forms one large body with another."""
    if label.grid is None or any(segment.name for segment in label.segments):
        return False
    counts = {one: np.count_nonzero(one.shape.mask) for one in label.segments if isinstance(one.shape, Voxels)}
    if len(counts) < 2:
        return False
    largest, *others = sorted(counts, key=counts.__getitem__, reverse=True)
    least = _SMALLEST_GLAND_ML / millilitres(1, label.grid.GetSpacing())
    return any(counts[largest] + counts[other] > least and is_one_body([largest, other]) for other in others)


def _not_empty(segments: list[Segment], label: Label) -> list[Segment]:
    for segment in segments:
        if segment.is_empty:
            cause = "has points or open lines alone, so it is empty" if segment.is_marker else "is empty"
            raise InputError(f"{_title(segment, label)} {cause}; outline it or delete it.")
    return segments


def _drawn(
    label: Label,
    segments: list[Segment],
    lesions: list[Segment],
    scan: Scan | sitk.Image,
    to_label: Alignment | None,
    *,
    must_cover: bool,
) -> LabelRegions:
    """``segments`` on the scan's grid. Those among ``lesions`` are parted into bodies, whose gaps are filled."""
    image = image_of(scan)
    grid, steps_mm = aligned_grid(label, image, to_label), spacing_mm(image)
    regions: list[LabelRegion] = []
    warnings: dict[str, list[str]] = {"lesion_parted": [], "lesion_specks": [], "lesion_gaps": []}
    for segment in segments:
        mask = segment.shape.draw(grid).view(np.uint8)
        box = nonzero_box(mask)
        if not mask[box].size:
            if must_cover:
                raise too_small(_title(segment, label))
            continue
        is_lesion = segment in lesions
        is_reshaped = is_lesion and not segment.is_further
        bodies, specks = separate_bodies(mask[box] > 0, steps_mm) if is_reshaped else ([mask[box]], 0)
        if is_lesion and len(regions) + len(bodies) > MAX_LESIONS:
            raise InputError(f"{label.name} holds more than {MAX_LESIONS} separate lesions; give a label of fewer.")
        names = _names(segment.name, len(bodies), [one.name for one in segments], regions)
        for number, (name, body) in enumerate(zip(names, bodies, strict=False)):
            drawn = image_around(body.view(np.uint8), box, image)
            drawn, axis, filled = fill_gaps(drawn) if is_reshaped else (drawn, 0, [])
            structure = structure_of(segment, name, is_lesion=is_lesion)
            tracking_uid = "" if number else segment.tracking_uid
            regions.append(LabelRegion(structure, drawn, segment.category, segment.comment, tracking_uid))
            if filled:
                warnings["lesion_gaps"].append(
                    f"{name} was filled in where it skipped {named_slices(scan, filled, axis)}."
                )
        if len(bodies) > 1 and segment.name:
            warnings["lesion_parted"].append(f"{segment.name} has {len(bodies)} bodies, so each is one lesion.")
        if specks:
            name = regions[-len(bodies)].structure.name
            warnings["lesion_specks"].append(f"Stray specks ({specks}) that lie apart from {name} were left out.")
    flags = [Flag(code, " ".join(sentences)) for code, sentences in warnings.items() if sentences]
    if label.was_interpolated:
        flags.append(_INTERPOLATED)
    return LabelRegions(tuple(regions), tuple(flags))


def _names(name: str, bodies: int, taken: list[str], earlier: list[LabelRegion]) -> Iterator[str]:
    """Names for a segment's bodies: its own, numbered if there are several, or else the next free "Lesion N"."""
    if not name:
        used = {*taken, *(region.structure.name for region in earlier)}
        return (free for number in count(1) if (free := f"{LESION.name} {number}") not in used)
    return iter([name]) if bodies == 1 else (f"{name} ({number})" for number in count(1))
