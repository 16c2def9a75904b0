"""What a slice shows. Its acquisition tags decide; the words of its description count only where they leave room."""

import re

from ...errors import Flag
from .series import Slice

ADC, SUPPRESSED = "an ADC map", "fat- or fluid-suppressed"
_EXPONENTIAL, DIFFUSION, _T1 = "an exponential ADC map", "diffusion-weighted", "T1-weighted"
_LOCALISER, _MAP = "a localiser", "a phase image or a computed map"
_T2_MIN_ECHO_MS, _T2_MIN_REPETITION_MS = 50, 900

_T2_WORD = r"t2(?!\*|[ _-]?(star|map))"
_ADC_WORDS = "(d*|iso)adc(map)?|apparent diffusion|average dc"
_EXPONENTIAL_WORDS = r"e[ _-]?adc|expadc|(?<!mono[ _-])exp(onential)?"
_CALCULATED_B_WORDS = r"[a-z]*calc[a-z]*[ _-]?b(val|value)?|bval|high[ _-]?b|(synthetic|computed|[cs])[ _-]?dwi"
_WEIGHTED_WORDS = f"tracew?|{_CALCULATED_B_WORDS}"
#: The first that fits a description counts.
_WORDS = {
    DIFFUSION: rf"diff|diffusion|[de]?dwi?|dti|{_WEIGHTED_WORDS}",
    _LOCALISER: "loc|locali[sz]er|scout|survey",
    _MAP: "map|mapping|ktrans",
    _T1: "t1w?|dce|dyn|dynamic|vibe|lava|thrive",
}
_SUPPRESSED_WORDS = r"fs|fat[ _-]?sat|stir|spair|spir|tirm|flair"
#: Such as "non FS" and "match DWI", which say what a series is not.
_ASIDE = re.compile(
    r"(?<![a-z])(non?|not|without|w/?o|ohne|sans|sin|senza|zonder|match[a-z]*|as|like|for|from|before|after)"
    rf"[ _-]+(to )?({_SUPPRESSED_WORDS}|{_ADC_WORDS}|dwi|diff[a-z]*|dce)(?![a-z])"
)


def _word(pattern: str, text: str) -> re.Match[str] | None:
    """Where ``pattern`` occurs as a word. Digits, underscores and punctuation also part words."""
    return re.search(rf"(?<![a-z])({pattern})(?![a-z])", text.lower())


def _description(piece: Slice) -> str:
    return _ASIDE.sub(" ", piece.text("SeriesDescription", "ProtocolName").lower())


def _image_type(piece: Slice) -> str:
    return piece.text("FrameType", "ImageType") + " " + piece.text("AcquisitionContrast")


def is_derived(piece: Slice) -> bool:
    """Whether a slice was computed from others."""
    return _image_type(piece).startswith("DERIVED")


def b_value(piece: Slice) -> float:
    """The diffusion weighting in s/mm², from its tag, Siemens' sequence name or the description; 0 if none says."""
    if "DiffusionBValue" in piece.tags:
        return piece.number("DiffusionBValue")
    in_sequence = re.search(r"ep_b(\d+)[a-z#]*\d*$", piece.text("SequenceName"))
    stated = [in_sequence[1]] if in_sequence else re.findall(r"(?<![a-z])b[ _=-]?(\d{3,4})(?!\d)", _description(piece))
    return float(max(map(int, stated), default=0))


def is_calculated_b(piece: Slice) -> bool:
    """Whether a diffusion image was extrapolated to a high b-value."""
    return bool(_word(_CALCULATED_B_WORDS, f"{_image_type(piece)} {_description(piece)}"))


def says_t2(piece: Slice) -> bool:
    """Whether the echo time or the description speaks for T2."""
    return piece.echo_ms >= _T2_MIN_ECHO_MS or bool(re.search(_T2_WORD, _description(piece)))


def tagged_contrast(piece: Slice) -> str | None:
    """What the acquisition tags alone say that a slice is, if not plain T2-weighted MR."""
    modality, kind, sequence = piece.text("Modality"), _image_type(piece), piece.text("ScanningSequence")
    if modality not in ("MR", "OT", ""):
        return {"CT": "CT", "PT": "PET", "US": "ultrasound"}.get(modality, "another modality than MR")
    if _word(_EXPONENTIAL_WORDS, kind):
        return _EXPONENTIAL
    # Siemens appends to the source's image type, so the last word tells: TRACEW\ADC is a map, ADC\CALC_BVALUE none.
    if (adc := _word("adc", kind)) and not _word(_WEIGHTED_WORDS, kind[adc.end() :]):
        return ADC
    echo_planar = _word("ep", sequence) or piece.text("EchoPlanarPulseSequence") == "YES"
    weighted = piece.number("DiffusionBValue") > 0 or "ep_b" in piece.text("SequenceName")
    if echo_planar or weighted or _word(_WORDS[DIFFUSION], kind):
        return DIFFUSION
    if _word("localizer|projection image", kind):
        return _LOCALISER
    if _word("p|phase|t[12][ _]map", kind):
        return _MAP
    if 0 < piece.echo_ms < _T2_MIN_ECHO_MS:
        return "T1-weighted or another short-echo contrast"
    if _word("t1", kind) or (0 < piece.number("RepetitionTime") < _T2_MIN_REPETITION_MS and not says_t2(piece)):
        return _T1
    inverted = _word("ir", sequence) and piece.number("InversionTime") > 0
    if inverted or _word("s?fs", piece.text("ScanOptions")) or "FAT" in piece.text("SpectrallySelectedSuppression"):
        return SUPPRESSED
    return None


def _worded_contrast(piece: Slice) -> str | None:
    """What the description says, of a slice whose tags name no other contrast."""
    text = _description(piece)
    acquired_as_t2 = piece.echo_ms >= _T2_MIN_ECHO_MS and not is_derived(piece)
    # In "T2 for biopsy mapping" what follows the contrast's name is a remark.
    t2 = re.search(_T2_WORD, text)
    named = text if not t2 else "" if acquired_as_t2 else text[: t2.start()]
    if _word(_ADC_WORDS + "|eadc", named):
        return _diffusion_product(piece)
    if _word(r"t[12][ _-]?map(ping)?", text):
        return _MAP
    # Philips tags diffusion as a spin echo with a long echo time, and a localiser may be T2.
    possible = (DIFFUSION, _LOCALISER) if acquired_as_t2 else _WORDS
    if worded := next((contrast for contrast in possible if _word(_WORDS[contrast], named)), None):
        return worded
    # ScanOptions need not list every option, so only the enhanced tag can deny suppression.
    denied = piece.text("SpectrallySelectedSuppression") == "NONE"
    return SUPPRESSED if _word(_SUPPRESSED_WORDS, text) and not denied else None


def _diffusion_product(piece: Slice) -> str:
    """An ADC map or one of its lookalikes, where only the description can tell."""
    text, kind = _description(piece), _image_type(piece)
    if _word(_EXPONENTIAL_WORDS, text):
        return _EXPONENTIAL
    # Such as "DWI with ADC", the images from which the map was made.
    acquired = kind.startswith("ORIGINAL") and tagged_contrast(piece) == DIFFUSION and _word("diff|dwi?", text)
    other_product = _word(f"{_WEIGHTED_WORDS}|fa|isotropic", kind) or _word(_WEIGHTED_WORDS, text)
    return ADC if _word(_ADC_WORDS, text) and not (acquired or other_product) else DIFFUSION


def other_contrast(piece: Slice) -> str | None:
    """What a slice is, if it is not plain T2-weighted MR. It quotes no free text."""
    tagged = tagged_contrast(piece)
    if tagged == ADC:
        return _EXPONENTIAL if _word(_EXPONENTIAL_WORDS, _description(piece)) else ADC
    # A workstation's maps keep the acquisition tags of their source.
    if tagged in (DIFFUSION, SUPPRESSED) and _word(_ADC_WORDS + "|eadc", _description(piece)):
        return _diffusion_product(piece)
    if tagged == SUPPRESSED:
        return _worded_contrast(piece) or SUPPRESSED
    return tagged or _worded_contrast(piece)


def has_doubtful_words(piece: Slice) -> bool:
    """Whether the description mentions another contrast at all, which can still decide between equals."""
    return bool(_word("|".join([*_WORDS.values(), _ADC_WORDS, _SUPPRESSED_WORDS]), _description(piece)))


def contrast_flags(piece: Slice) -> tuple[Flag, ...]:
    """The flag ``other_contrast``, if a slice is not plain T2."""
    contrast = other_contrast(piece)
    message = f"By its DICOM tags this scan is {contrast}, not plain T2, so the outline may be wrong."
    return (Flag("other_contrast", message),) if contrast else ()
