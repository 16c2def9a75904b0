"""What a segment's name, code and interpreted type say that it is."""

import re

from ...structures import (
    ABNORMALITY,
    ANATOMY,
    GLAND,
    LESION,
    OTHER,
    PERIPHERAL,
    SCHEME,
    TRANSITION,
    Structure,
    structure_named,
)
from .segments import Segment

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
_FINDING = re.compile(r"lesion|tumou?r|cancer|carcinoma|neoplasm|nodule|\bmass\b|pi ?rads|\bgtv|\b(dil|ipl)s?\b")
_URETHRA = re.compile("urethra")
_MARGIN = re.compile(r"margin|\b([cip]tv|ictv)(p|n|sb|par|v|vas)?\b|\bprv\b")
_GROWN = re.compile(r"\+ ?\d|\d ?mm")
#: Any word of these, after AAPM TG-263, names what a planning system outlines beside its targets.
_PLANNING = re.compile(
    r"\b(bladder|bowel|rectum|rectal|anal|anus|anorectum|colon|sigmoid|femur|femoral|bones?|sacrum|seminal ?ves\w*|"
    r"penile ?bulb|penis|genitals?|testis|cauda ?equina|spinal\w*|ureter|urethra\w*|kidney|muscle|musc|fat|body|"
    r"external|skin|couch\w*|bolus|space ?oar|spacer|hydrogel|fiducials?|markers?|seeds?|clips?|catheter|needles?|"
    r"isocent\w*|iso|dose|ring|avoid\w*|artifacts?|artefacts?|air|gas|background)\b"
)
#: These outrank a word for a lesion: sound tissue, lymph nodes, and structures derived for a dose plan.
_NO_LESION = re.compile(
    r"normal\b(?<!abnormal)|healthy|benign|\bbph\b|\bcyst\b|\bnon ?(lesion|tumou?r|cancer)|\bgtvn|\bln\b|lymph|"
    r"\bnodes?\b|\b(opt|eval)\b|^z ?gtv"
)
#: Such as "GTV+3", "Lesion+5mm" or "Prostate-GTV". "Gleason 3+4" is no sum.
_DERIVED = re.compile(r"(gtv|lesion|dil|tumou?r)\w* ?\+ ?\d|^prostate(-| - | minus )(gtv|dil)", re.IGNORECASE)


def words(name: str) -> str:
    """A name in lower case, without its numbers, its punctuation and its side."""
    plain = " ".join(re.sub(r"[\W_]|\d", " ", name.casefold()).split())
    return re.sub(r"^(left|right|lt|rt|l|r) | (left|right|lt|rt|l|r)$", "", plain)


def _says(segment: Segment, pattern: re.Pattern[str]) -> bool:
    return bool(pattern.search(words(segment.name)))


def is_margin(segment: Segment) -> bool:
    """Such as "Prostate margin", "PTV" or "Prostate+5"."""
    is_grown = _GROWN.search(segment.name) and named_role(segment.name.replace("mm", "")) == GLAND
    return bool(is_grown) or _says(segment, _MARGIN)


def is_organ(segment: Segment) -> bool:
    names = segment.name, segment.concept.meaning if segment.concept else ""
    return not is_finding(segment) and any(_ORGAN.fullmatch(words(name)) for name in names)


def _is_abnormal(segment: Segment) -> bool:
    """By its PI-RADS category or its coded one, which has been called both "abnormal" and "altered"."""
    is_coded = segment.kind is not None and segment.kind.meaning.casefold().startswith("morphologically")
    return is_coded or segment.category is not None


def is_finding(segment: Segment) -> bool:
    return _is_abnormal(segment) or _says(segment, _FINDING) or structure_named(segment.name).is_lesion


def named_role(name: str) -> Structure | None:
    return next((role for role, pattern in _NAMES.items() if re.fullmatch(pattern, words(name))), None)


def coded_role(segment: Segment) -> Structure | None:
    if not segment.concept:
        return None
    return next((role for role in _NAMES if role.code == segment.concept.code), named_role(segment.concept.meaning))


def role_of(segment: Segment) -> Structure | None:
    """A name outranks a code, which a copied segment keeps. But a coded lesion may be named after its zone."""
    named = named_role(segment.name)
    if is_margin(segment) or (named != GLAND and is_finding(segment)):
        return None
    return named or (None if is_organ(segment) or _says(segment, _URETHRA) else coded_role(segment))


def side(segment: Segment) -> str:
    found = re.search(r"(?<![a-z])(l(eft|t)?|r(ight|t)?)(?![a-z])", segment.name.casefold())
    return found[0][0] if found else ""


def is_urethra(segment: Segment) -> bool:
    return _says(segment, _URETHRA)


def _is_ruled_out(segment: Segment) -> bool:
    """Whether it is the gland, a zone, a margin or the like, whatever else the file says of it."""
    meaning = words(segment.concept.meaning) if segment.concept else ""
    is_other = _says(segment, _NO_LESION) or _NO_LESION.search(meaning) or _DERIVED.search(segment.name)
    return bool(role_of(segment) or is_margin(segment) or (is_other and segment.category is None))


def is_called_lesion(segment: Segment) -> bool:
    """Whether a segment's name, code, PI-RADS category or interpreted type calls it a lesion."""
    return is_finding(segment) and not _is_ruled_out(segment)


def may_be_lesion(segment: Segment) -> bool:
    """Whether nothing calls a segment anything else, as with "Segment_1", "Left apex" or a bare value."""
    is_coded = segment.kind == ANATOMY and segment.concept is not None and segment.concept.code != OTHER.code
    is_other = is_coded or segment.interpreted_type or segment.is_marker or is_organ(segment)
    return not (is_other or _says(segment, _PLANNING) or _is_ruled_out(segment))


def structure_of(segment: Segment, name: str, *, is_lesion: bool) -> Structure:
    """A segment's structure: by its stored SNOMED code if it has a specific one, and else by its name."""
    structure = structure_named(name, segment.rgb)
    concept, kind = segment.concept, ABNORMALITY if _is_abnormal(segment) else segment.kind
    if concept and segment.scheme == SCHEME and concept.code not in (OTHER.code, *(role.code for role in _NAMES)):
        structure = structure._replace(code=concept.code, meaning=concept.meaning, kind=kind or structure.kind)
    if is_lesion == structure.is_lesion:
        return structure
    plain = LESION if is_lesion else OTHER
    return plain._replace(name=name, rgb=segment.rgb or plain.rgb)
