"""Which segments of a label are the gland and its zones."""

import re

import numpy as np
from scipy import ndimage

from ..._shared.arrays import Array, bounding_box
from ...errors import InputError
from ...structures import GLAND, LESION, PERIPHERAL, TISSUE, TRANSITION, ZONES, Structure
from .names import coded_role, is_finding, is_margin, is_organ, is_urethra, named_role, role_of, side
from .segments import Label, Segment, UnclearLabelError, Voxels, listed, points_mm, union

#: The segments of the gland and of each zone.
Roles = dict[Structure, list[Segment]]

#: Real glands fill 0.82 or more of their ellipsoid, and peripheral zones 0.51 or less.
MIN_SOLIDITY = 0.7
#: Values form one body if each shares this much of its surface with the others, or together they are this solid.
_MIN_CONTACT, _SURE_SOLIDITY = 0.25, 0.87
_BY_SHORT_NAME = {structure.short: structure for structure in (GLAND, *ZONES)} | {"lesion": LESION}
#: What the values of this product's own zones mean.
OWN_ZONES = ",".join(f"{zone.short}={zone.label}" for zone in ZONES)
_EXAMPLES = "pz=1,tz=2 or gland=1 or gland=1+2"


def parse_meaning(meaning: str) -> dict[Structure, list[str]]:
    """``"pz=1,tz=2+3"`` as the values or segment names of the gland, of each zone and of the lesions."""
    roles: dict[str, list[str]] = {}
    for term in meaning.split(","):
        role, _, values = term.partition("=")
        roles.setdefault(role.strip().lower(), []).extend(value.strip() for value in values.split("+"))
    if (
        not roles.keys() <= _BY_SHORT_NAME.keys()
        or (GLAND.short not in roles and (PERIPHERAL.short in roles) != (TRANSITION.short in roles))
        or any(value in ("", "0") for values in roles.values() for value in values)
        or set(roles.get(PERIPHERAL.short, ())) & set(roles.get(TRANSITION.short, ()))
    ):
        raise UnclearLabelError(f"Cannot understand the labels '{meaning}'; write them like {_EXAMPLES}.")
    return {_BY_SHORT_NAME[role]: values for role, values in roles.items()}


def find_roles(label: Label, meaning: str | None, *, merge: bool = False) -> Roles:
    """The segments of the gland and its zones, as ``meaning`` states them or else as the label shows them.

    With ``merge``, unnamed values that together form one body are a gland without zones.
    """
    wanted = parse_meaning(meaning) if meaning else {}
    segments = [segment for segment in label.segments if not segment.is_empty]
    if not segments:
        cause = "has points or open lines alone" if any(s.is_marker for s in label.segments) else "is empty"
        raise InputError(f"{label.name} {cause}; give a label that marks the prostate.")
    lesions = lesions_in_outline(label, meaning)
    wanted.pop(LESION, None)
    if not wanted:
        segments = [segment for segment in segments if segment not in lesions]
    roles = _gland_roles(label, segments, wanted, merge)
    parts = members(roles)
    painted_over = [one for one in lesions if one not in parts and _is_cut_out(one, parts, label)]
    if not painted_over:
        return roles
    # With both zones given, what is left of the gland goes to the nearer one.
    return roles | {GLAND: [*roles.get(GLAND, []), *painted_over]}


def lesions_in_outline(label: Label, meaning: str | None) -> list[Segment]:
    """The segments that ``meaning`` states to be lesions, in a label that also holds the gland.

    The same text may describe a file of lesions, whose values are its own. So a value does not count here if it is
    all that stands for the gland or a zone, or is named as one of those or as an organ.
    """
    wanted = parse_meaning(meaning) if meaning else {}
    marked = [segment for segment in label.segments if not segment.is_empty]
    stated = stated_segments(label, marked, wanted.pop(LESION, []))
    parts = [stated_segments(label, marked, keys) for keys in wanted.values()] or [marked]
    needed = [one for part in parts if set(part) <= set(stated) for one in part]
    return [one for one in stated if one not in needed and not (role_of(one) or is_organ(one))]


def _gland_roles(label: Label, segments: list[Segment], wanted: dict[Structure, list[str]], merge: bool) -> Roles:
    if wanted:
        return _stated_roles(label, segments, wanted)
    if label.has_channels:
        raise channels_error(label, "state the labels, such as gland=channel1 or pz=channel1,tz=channel2")
    if roles := _evident_roles(label, segments):
        return roles
    if merge and not any(segment.name for segment in segments) and is_one_body(segments):
        return {GLAND: segments}
    if any(segment.name for segment in segments):
        raise UnclearLabelError(
            f"{label.name} holds the segments {listed(segments)}, which leave open what the whole prostate is; "
            f"state the labels by value or name, such as {_EXAMPLES}."
        )
    raise UnclearLabelError(
        f"{label.name} holds the values {listed(segments)}, and data sets disagree on what they mean; "
        f"state the labels, such as {_EXAMPLES}."
    )


def members(roles: Roles) -> list[Segment]:
    """The segments of the gland and of both zones."""
    return [segment for segments in roles.values() for segment in segments]


def channels_error(label: Label, remedy: str) -> UnclearLabelError:
    count = len({segment.layer for segment in label.segments})
    return UnclearLabelError(f"{label.name} is a 4D label with {count} channels, which have no names; {remedy}.")


def stated_segments(label: Label, segments: list[Segment], keys: list[str]) -> list[Segment]:
    """Those of a label's ``segments`` that have one of the values or names in ``keys``."""
    stated = []
    for key in keys:
        found = [one for one in segments if key.casefold() in (str(one.value), one.name.casefold())]
        if len(found) > 1 and key.isdigit():
            raise UnclearLabelError(
                f"{label.name} uses the value {key} in several {'channels' if label.has_channels else 'layers'} "
                f"({listed(found)}); state the labels by name."
            )
        stated += found
    return stated


def _stated_roles(label: Label, segments: list[Segment], wanted: dict[Structure, list[str]]) -> Roles:
    roles = {role: stated_segments(label, segments, keys) for role, keys in wanted.items()}
    absent = [f"{role.short}={'+'.join(keys)}" for role, keys in wanted.items() if not roles[role]]
    if not absent:
        return roles
    # Labels of the whole gland, with the usual value 1, may stand in a folder among labels with zones.
    lone = segments[0]
    is_solid = isinstance(lone.shape, Voxels) and solidity(lone.shape.mask) > MIN_SOLIDITY
    is_gland = role_of(lone) == GLAND or (is_solid and role_of(lone) is None)
    if len(segments) == 1 and lone.value == 1 and any(roles.values()) and is_gland:
        return {GLAND: segments}
    raise UnclearLabelError(
        f"{label.name} holds {listed(segments)} and nothing for {', '.join(absent)}; correct the stated labels."
    )


def solidity(mask: Array) -> float:
    """The share of the ellipsoid of its second moments that a shape fills: near 1 for a gland, less for a crescent."""
    points = np.argwhere(mask)
    spread = np.cov(points.T, bias=True) + np.eye(mask.ndim) / 12
    unit_ball = np.pi if mask.ndim == 2 else 4 / 3 * np.pi
    return float(len(points) / (unit_ball * np.sqrt(np.linalg.det((mask.ndim + 2) * spread))))


def _without_overlays(roles: Roles) -> Roles:
    """Two coded zones are complete: a plain tissue that a user drew over them as "Central zone" changes neither."""
    coded = [one for zone in ZONES for one in roles.get(zone, []) if coded_role(one) == zone]
    if {coded_role(one) for one in coded} != set(ZONES):
        return roles
    layers = {one.layer for one in coded}
    return roles | {z: [one for one in roles[z] if one.layer in layers or one.concept != TISSUE] for z in ZONES}


def _evident_roles(label: Label, segments: list[Segment]) -> Roles | None:
    """What needs no explaining: a single value, or segments whose names or codes say what they are."""
    roles: Roles = {}
    for segment in segments:
        if (role := role_of(segment)) and not segment.is_further:
            roles.setdefault(role, []).append(segment)
    roles = _without_overlays(roles)
    others = [segment for segment in segments if not role_of(segment) and not is_organ(segment)]
    if len(segments) == 1 and others:
        lone = others[0]
        return None if is_finding(lone) or is_urethra(lone) or is_margin(lone) else {GLAND: others}
    if len(glands := roles.get(GLAND, [])) > 1 and len({segment.layer for segment in glands}) > 1:
        # Two readers' outlines, or a copy such as "Prostate_1", must not be merged as two halves are.
        plain = [one for one in glands if named_role(one.name) and not re.search(r"\d", one.name)]
        if not plain or len(plain) > len({side(one) for one in plain}):
            return None
        roles[GLAND] = plain
    if GLAND not in roles and not set(ZONES) <= roles.keys():
        return None
    return None if any(_is_cut_out(one, members(roles), label) for one in others) else roles


def _is_cut_out(segment: Segment, gland: list[Segment], label: Label) -> bool:
    """Whether a segment was painted over the gland in the same layer, and so may have taken a part of it."""
    from scipy.spatial import Delaunay

    if label.grid is None or segment.layer not in {part.layer for part in gland}:
        return False
    if (union([segment], label.grid) & union(gland, label.grid)).any():
        return False
    points = points_mm(gland)
    if len(points) < 5:
        return False
    sample = points[np.random.default_rng(0).permutation(len(points))[:3000]]
    return bool((Delaunay(sample, qhull_options="QJ").find_simplex(segment.shape.points_mm) >= 0).mean() > 0.5)


def is_one_body(segments: list[Segment]) -> bool:
    """Whether values fit together as zones do, and do not merely touch as a gland and a rectum may."""
    masks = [segment.shape.mask for segment in segments if isinstance(segment.shape, Voxels)]
    whole = np.any(masks, axis=0)
    box = bounding_box(whole, 0, np.ones(whole.ndim))
    whole, masks = np.pad(whole[box], 1), [np.pad(mask[box], 1) for mask in masks]
    smaller = sorted(masks, key=np.count_nonzero)[:-1]
    contact = min(whole[ndimage.binary_dilation(mask) & ~mask].mean() for mask in smaller)
    return bool(contact > _MIN_CONTACT or (contact > 0 and solidity(whole) > _SURE_SOLIDITY))
