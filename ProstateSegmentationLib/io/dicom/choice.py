"""What a series shows, by its tags, and which series of a study is the axial T2."""

import re

import numpy as np

from ...errors import Flag, InputError
from ..stored import unit_normal
from .series import Series, Slice

#: Fewer slices than this make a localiser.
_MIN_SLICES = 8
_T2_MIN_ECHO_MS, _T2_MIN_REPETITION_MS = 50, 900
_SUPPRESSED = "fat- or fluid-suppressed"


def _has(pattern: str, text: str) -> bool:
    """Whether ``pattern`` occurs as a word, where digits, underscores and punctuation also part words."""
    return bool(re.search(rf"(?<![a-z])({pattern})(?![a-z])", text.lower()))


def _named_t2(piece: Slice) -> bool:
    return bool(re.search(r"t2(?!\*|star)", piece.text("SeriesDescription", "ProtocolName").lower()))


def other_contrast(piece: Slice) -> str | None:
    """What the tags suggest that a slice is, if it is not T2-weighted MR. It quotes no free text."""
    modality = piece.text("Modality")
    kind = piece.text("FrameType", "ImageType") + " " + piece.text("AcquisitionContrast")
    name = piece.text("SeriesDescription", "ProtocolName")
    sequence, repetition_ms = piece.text("ScanningSequence"), piece.number("RepetitionTime")
    if modality not in ("MR", "OT", ""):
        return {"CT": "CT", "PT": "PET", "US": "ultrasound"}.get(modality, "another modality than MR")
    if _has("[de]?adc", f"{kind} {name}") or "apparent diffusion" in name.lower():
        return "an ADC map"
    if (
        _has("diff|diffusion|[de]?dwi?|dti|tracew|bval", f"{kind} {name}")
        or piece.number("DiffusionBValue") > 0
        or _has("ep", sequence)
        or "ep_b" in piece.text("SequenceName")
    ):
        return "diffusion-weighted"
    if _has("localizer|projection image", kind) or _has("loc|locali[sz]er|scout|survey", name):
        return "a localiser"
    if _has("p|phase|t[12][ _]map", kind) or _has("map|mapping|ktrans", name):
        return "a phase image or a computed map"
    if 0 < piece.echo_ms < _T2_MIN_ECHO_MS:
        return "T1-weighted or another short-echo contrast"
    like_t1 = _has("t1w?|dce|dyn|dynamic|vibe|lava|thrive", name) or 0 < repetition_ms < _T2_MIN_REPETITION_MS
    if _has("t1", kind) or (like_t1 and not _named_t2(piece)):
        return "T1-weighted"
    if _has("fs|fatsat|stir|spair|spir|tirm|flair", name) or _has("fs", piece.text("ScanOptions")):
        return _SUPPRESSED
    return None


def contrast_flags(piece: Slice) -> tuple[Flag, ...]:
    contrast = other_contrast(piece)
    message = f"By its DICOM tags this scan is {contrast}, not plain T2, so the outline may be wrong."
    return (Flag("other_contrast", message),) if contrast else ()


def plane(piece: Slice) -> str:
    if not piece.is_placed:
        return "unplaced"
    normal = unit_normal(np.reshape(piece.tags["ImageOrientationPatient"], (2, 3)).T)
    return ("sagittal", "coronal", "axial")[int(np.abs(normal).argmax())]


def _merit(series: Series) -> tuple[bool | float, ...]:
    """Series compare by these in turn, and then by their number."""
    piece = series.first
    positions = {other.tags.get("ImagePositionPatient") for other in series.slices}
    return (
        piece.is_placed,
        other_contrast(piece) is None,
        len(positions) + len(series.broken) >= _MIN_SLICES,
        _named_t2(piece) or piece.echo_ms >= _T2_MIN_ECHO_MS,
        plane(piece) == "axial",
        not piece.text("ImageType").startswith("DERIVED"),
        -round(piece.number("PixelSpacing", 99), 1),
    )


def _listed(found: list[Series]) -> str:
    named = [f"{series} ({other_contrast(series.first) or plane(series.first)})" for series in found[:12]]
    return ", ".join(named + ["..."] * (len(found) > 12))


def named_series(found: list[Series], wanted: str, name: str) -> Series:
    """The series with a given UID or number."""
    matches = [series for series in found if wanted in (series.uid, str(series.number))]
    if not matches:
        raise InputError(f"{name} has no series {wanted}; give --series one of {_listed(found)}.")
    if len(matches) > 1:
        uids = ", ".join(series.uid for series in matches[:4])
        raise InputError(
            f"{name} has {len(matches)} series that answer to {wanted} ({uids}); "
            "give --series a UID, or give the folder of one."
        )
    return matches[0]


def axial_t2(found: list[Series], name: str) -> tuple[Series, tuple[str, ...]]:
    """The series to segment, and notes on the choice."""
    studies = {series.study for series in found if series.first.is_placed}
    patients = {patient for patient, _ in studies}
    if len(studies) > 1:
        several = f"{len(patients)} patients" if len(patients) > 1 else f"{len(studies)} studies"
        raise InputError(
            f"{name} holds DICOM of {several}; give the folder of one study, name a series by its UID "
            "with --series, or use batch."
        )
    best = max(reversed(found), key=_merit)
    if len(found) == 1:
        return best, ()
    if other_contrast(best.first) not in (None, _SUPPRESSED):
        raise InputError(f"{name} has no T2 series, only {_listed(found)}; add the T2, or choose with --series.")
    equals = [series for series in found if series is not best and _merit(series) == _merit(best)]
    if not equals:
        return best, ()
    others = ", ".join(f"{series} (UID {series.uid})" for series in equals)
    return best, (
        f"It is the last of equally suitable series (a repeat usually replaces a spoiled scan); --series can choose "
        f"{others}.",
    )
