"""Which segments of a label are the gland, its zones, lesions and other structures."""

import re

import numpy as np
from scipy import ndimage

from ..._shared.arrays import Array, bounding_box
from ...errors import InputError
from ...structures import (
    ABNORMALITY,
    GLAND,
    LESION,
    OTHER,
    PERIPHERAL,
    SCHEME,
    TISSUE,
    TRANSITION,
    ZONES,
    Structure,
    structure_named,
)
from .segments import Label, Segment, UnclearLabelError, Voxels, listed, points_mm, union

#: The segments of the gland and of each zone.
Roles = dict[Structure, list[Segment]]

#: Real glands fill 0.82 or more of their ellipsoid, and peripheral zones 0.51 or less.
MIN_SOLIDITY = 0.7
#: Values form one body if each shares this much of its surface with the others, or together they are this solid.
_MIN_CONTACT, _SURE_SOLIDITY = 0.25, 0.87
_BY_SHORT_NAME = {structure.short: structure for structure in (GLAND, *ZONES)}
_EXAMPLES = "pz=1,tz=2 or gland=1 or gland=1+2"

# Whole names, in lower case with single spaces. "Prostate lesion" is none of them.
_NAMES = {
    GLAND: r"(whole |total |entire )?(prostate|prostata|gland|prostate gland)( whole)?|wg|wp",
    PERIPHERAL: r"(prostate )?(pz|peripheral( zone)?)( of( the)? prostate)?",
    TRANSITION: r"(prostate )?(tz|cg|cz|afm?s|transition(al)?( zone)?|central (gland|zone)|"
    r"(anterior )?fibromuscular stroma)( of( the)? prostate)?",
}
_ORGAN = re.compile(
    r"background|(ano)?rectum|rectal wall|(urinary )?bladder( wall| neck)?|seminal ?ves(icles?)?|svs?|nvb|"
    r"neurovascular bundles?|penile ?bulb|femur( head)?|femoral heads?|(small |large )?bowel|sigmoid|body|external|skin"
)
_FINDING = re.compile(r"lesion|tumou?r|cancer|carcinoma|neoplasm|nodule|\bmass\b|pi ?rads")
_URETHRA = re.compile("urethra")
_MARGIN = re.compile(r"margin|\b[cp]tv\b|\bprv\b")
_GROWN = re.compile(r"\+ ?\d|\d ?mm")


def parse_meaning(meaning: str) -> dict[Structure, list[str]]:
    """``"pz=1,tz=2+3"`` as the values or segment names of the gland and of each zone."""
    roles: dict[str, list[str]] = {}
    for term in meaning.split(","):
        role, _, values = term.partition("=")
        roles.setdefault(role.strip().lower(), []).extend(value.strip() for value in values.split("+"))
    if (
        not roles.keys() <= _BY_SHORT_NAME.keys()
        or (GLAND.short not in roles and len(roles) < 2)
        or any(value in ("", "0") for values in roles.values() for value in values)
        or set(roles.get(PERIPHERAL.short, ())) & set(roles.get(TRANSITION.short, ()))
    ):
        raise UnclearLabelError(f"Cannot understand the labels '{meaning}'; write them like {_EXAMPLES}.")
    return {_BY_SHORT_NAME[role]: values for role, values in roles.items()}


def find_roles(label: Label, meaning: str | None, *, merge: bool = False) -> Roles:
    """The segments of the gland and its zones, as ``meaning`` states them or else as the label shows them.

    With ``merge``, unnamed values that together form one body are a gland without zones.
    """
    wanted = parse_meaning(meaning) if meaning else None
    segments = [segment for segment in label.segments if not segment.is_empty]
    if not segments:
        cause = "has points or open lines alone" if any(s.is_marker for s in label.segments) else "is empty"
        raise InputError(f"{label.name} {cause}; give a label that marks the prostate.")
    if wanted:
        return _stated_roles(label, segments, wanted)
    if label.has_channels:
        raise channels_error(label, "state the labels, such as gland=channel1 or pz=channel1,tz=channel2")
    if roles := _evident_roles(label, segments):
        return roles
    if merge and not any(segment.name for segment in segments) and _is_one_body(segments):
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


def _stated_roles(label: Label, segments: list[Segment], wanted: dict[Structure, list[str]]) -> Roles:
    roles: Roles = {role: [] for role in wanted}
    absent = []
    for role, keys in wanted.items():
        for key in keys:
            found = [one for one in segments if key.casefold() in (str(one.value), one.name.casefold())]
            if len(found) > 1 and key.isdigit():
                raise UnclearLabelError(
                    f"{label.name} uses the value {key} in several {'channels' if label.has_channels else 'layers'} "
                    f"({listed(found)}); state the labels by name."
                )
            roles[role] += found
        if not roles[role]:
            absent.append(f"{role.short}={'+'.join(keys)}")
    if not absent:
        return roles
    # Labels of the whole gland, with the usual value 1, may stand in a folder among labels with zones.
    lone = segments[0]
    is_solid = isinstance(lone.shape, Voxels) and solidity(lone.shape.mask) > MIN_SOLIDITY
    is_gland = _role(lone) == GLAND or (is_solid and _role(lone) is None)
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


def _words(name: str) -> str:
    words = " ".join(re.sub(r"[\W_]|\d", " ", name.casefold()).split())
    return re.sub(r"^(left|right|lt|rt|l|r) | (left|right|lt|rt|l|r)$", "", words)


def _says(segment: Segment, pattern: re.Pattern[str]) -> bool:
    return bool(pattern.search(_words(segment.name)))


def _is_margin(segment: Segment) -> bool:
    """Such as "Prostate margin", "PTV" or "Prostate+5"."""
    is_grown = _GROWN.search(segment.name) and _named(segment.name.replace("mm", "")) == GLAND
    return bool(is_grown) or _says(segment, _MARGIN)


def _is_organ(segment: Segment) -> bool:
    names = segment.name, segment.concept.meaning if segment.concept else ""
    return not _is_finding(segment) and any(_ORGAN.fullmatch(_words(name)) for name in names)


def _is_abnormal(segment: Segment) -> bool:
    """By its PI-RADS category or its coded one, which has been called both "abnormal" and "altered"."""
    is_coded = segment.kind is not None and segment.kind.meaning.casefold().startswith("morphologically")
    return is_coded or segment.category is not None


def _is_finding(segment: Segment) -> bool:
    return _is_abnormal(segment) or _says(segment, _FINDING) or structure_named(segment.name).is_lesion


def _named(name: str) -> Structure | None:
    return next((role for role, pattern in _NAMES.items() if re.fullmatch(pattern, _words(name))), None)


def _coded(segment: Segment) -> Structure | None:
    if not segment.concept:
        return None
    return next((role for role in _NAMES if role.code == segment.concept.code), _named(segment.concept.meaning))


def _role(segment: Segment) -> Structure | None:
    """A name outranks a code, which a copied segment keeps. But a coded lesion may be named after its zone."""
    named = _named(segment.name)
    if _is_margin(segment) or (named != GLAND and _is_finding(segment)):
        return None
    return named or (None if _is_organ(segment) or _says(segment, _URETHRA) else _coded(segment))


def _without_overlays(roles: Roles) -> Roles:
    """Two coded zones are complete: a plain tissue that a user drew over them as "Central zone" changes neither."""
    coded = [one for zone in ZONES for one in roles.get(zone, []) if _coded(one) == zone]
    if {_coded(one) for one in coded} != set(ZONES):
        return roles
    layers = {one.layer for one in coded}
    return roles | {z: [one for one in roles[z] if one.layer in layers or one.concept != TISSUE] for z in ZONES}


def _evident_roles(label: Label, segments: list[Segment]) -> Roles | None:
    """What needs no explaining: a single value, or segments whose names or codes say what they are."""
    roles: Roles = {}
    for segment in segments:
        if (role := _role(segment)) and not segment.is_further:
            roles.setdefault(role, []).append(segment)
    roles = _without_overlays(roles)
    others = [segment for segment in segments if not _role(segment) and not _is_organ(segment)]
    if len(segments) == 1 and others:
        lone = others[0]
        return None if _is_finding(lone) or _says(lone, _URETHRA) or _is_margin(lone) else {GLAND: others}
    if len(glands := roles.get(GLAND, [])) > 1 and len({segment.layer for segment in glands}) > 1:
        # Two readers' outlines, or a copy such as "Prostate_1", must not be merged as two halves are.
        plain = [one for one in glands if _named(one.name) and not re.search(r"\d", one.name)]
        if not plain or len(plain) > len({_side(one) for one in plain}):
            return None
        roles[GLAND] = plain
    if GLAND not in roles and not set(ZONES) <= roles.keys():
        return None
    parts = members(roles)
    layers = {segment.layer for segment in parts}
    return None if any(one.layer in layers and _is_cut_out(one, parts, label) for one in others) else roles


def _side(segment: Segment) -> str:
    found = re.search(r"(?<![a-z])(l(eft|t)?|r(ight|t)?)(?![a-z])", segment.name.casefold())
    return found[0][0] if found else ""


def _is_cut_out(segment: Segment, gland: list[Segment], label: Label) -> bool:
    """Whether a segment was painted over the gland in the same layer, and so may have taken a part of it."""
    from scipy.spatial import Delaunay

    if label.grid is None or (union([segment], label.grid) & union(gland, label.grid)).any():
        return False
    points = points_mm(gland)
    if len(points) < 5:
        return False
    sample = points[np.random.default_rng(0).permutation(len(points))[:3000]]
    return bool((Delaunay(sample, qhull_options="QJ").find_simplex(segment.shape.points_mm) >= 0).mean() > 0.5)


def _is_one_body(segments: list[Segment]) -> bool:
    """Whether values fit together as zones do, and do not merely touch as a gland and a rectum may."""
    masks = [segment.shape.mask for segment in segments if isinstance(segment.shape, Voxels)]
    whole = np.any(masks, axis=0)
    box = bounding_box(whole, 0, np.ones(whole.ndim))
    whole, masks = np.pad(whole[box], 1), [np.pad(mask[box], 1) for mask in masks]
    smaller = sorted(masks, key=np.count_nonzero)[:-1]
    contact = min(whole[ndimage.binary_dilation(mask) & ~mask].mean() for mask in smaller)
    return bool(contact > _MIN_CONTACT or (contact > 0 and solidity(whole) > _SURE_SOLIDITY))


def lesion_segments(label: Label) -> list[Segment]:
    """All segments but the gland, its zones, other organs, margins, and markers that are not called lesions."""
    return [
        segment
        for segment in label.segments
        if not (_role(segment) or _is_organ(segment) or _is_margin(segment))
        and (_is_finding(segment) or not (segment.is_marker or _says(segment, _URETHRA)))
    ]


def further_segments(label: Label, meaning: str | None) -> list[Segment]:
    """The named segments that are not empty, and neither the gland nor a zone."""
    named = [segment for segment in label.segments if segment.name and not segment.is_empty]
    if not named or label.has_channels:
        return []
    try:
        taken = members(find_roles(label, meaning))
    except UnclearLabelError:
        taken = [segment for segment in named if _role(segment)]
    if meaning:
        taken += [segment for segment in named if _role(segment) in ZONES and not segment.is_further]
    return [one for one in named if one not in taken and _words(one.name) != "background"]


def structure_of(segment: Segment, name: str, *, is_lesion: bool) -> Structure:
    """A segment's structure: by its stored SNOMED code if it has a specific one, and else by its name."""
    structure = structure_named(name, segment.rgb)
    concept, kind = segment.concept, ABNORMALITY if _is_abnormal(segment) else segment.kind
    if concept and segment.scheme == SCHEME and concept.code not in (OTHER.code, *(role.code for role in _NAMES)):
        structure = structure._replace(code=concept.code, meaning=concept.meaning, kind=kind or structure.kind)
    if (is_lesion or _is_abnormal(segment)) and not structure.is_lesion:
        return LESION._replace(name=name, rgb=segment.rgb or LESION.rgb)
    return structure
