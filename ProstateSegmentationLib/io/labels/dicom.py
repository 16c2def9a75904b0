"""What DICOM Segmentations and RT Structure Sets share: recognising them, their values, and whose they are."""

import os
import warnings
from collections.abc import Iterable, Set
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np

from ..._shared.arrays import Array
from ...errors import InputError
from ...structures import Concept
from ..dicom.files import Opener, on_disk
from .segments import Label

_KINDS = {
    "1.2.840.10008.5.1.4.1.1.66.4": "SEG",
    "1.2.840.10008.5.1.4.1.1.66.7": "SEG",
    "1.2.840.10008.5.1.4.1.1.481.3": "RTSTRUCT",
}
_MODALITY, _REFERENCED_FRAMES = 0x00080060, 0x30060010


def _head(path: Path, last_tag: int, opener: Opener) -> Any:
    """The attributes of a DICOM file up to a tag, with or without a preamble; None for any other file."""
    # pydicom meets damage with errors of every kind.
    with suppress(Exception), opener.open(path) as file, warnings.catch_warnings(action="ignore"):
        start = file.read(132)
        if start[128:] == b"DICM" or start[:2] in (b"\x02\x00", b"\x08\x00"):
            from pydicom.filereader import read_partial

            file.seek(0)
            return read_partial(cast(BinaryIO, file), lambda tag, vr, length: tag > last_tag, force=True)
    return None


def dicom_label_kind(path: Path, opener: Opener) -> str | None:
    """Whether a file is a "SEG" or an "RTSTRUCT", by the start of its header. None for anything else."""
    head = _head(path, _MODALITY, opener) if os.path.isfile(on_disk(path)) else None  # noqa: PTH113 (never raises)
    if head is None:
        return None
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        modality = text(head, "Modality")
        return modality if modality in _KINDS.values() else _KINDS.get(text(head, "SOPClassUID"))
    return None


def text(item: Any, keyword: str) -> str:
    """An attribute's printable text; empty if it is absent."""
    return "".join(filter(str.isprintable, str(item.get(keyword) or ""))).strip()


def numbers(item: Any, keyword: str) -> Array:
    """A decimal string's values, from its bytes: pydicom makes an object of each, and refuses decimal commas."""
    value = item.get_item(keyword).value if keyword in item else None
    if isinstance(value, bytes):
        value = value.strip(b" \0").replace(b",", b".").split(b"\\") if value.strip(b" \0") else None
    found = np.array([] if value is None else value, float).ravel()
    if not (np.abs(found) < 1e6).all():
        raise ValueError(keyword)
    return found


def coded(item: Any, keyword: str) -> tuple[Concept | None, str]:
    """The concept in a code sequence, and its scheme."""
    if not item.get(keyword):
        return None, ""
    code = item.get(keyword)[0]
    return Concept(text(code, "CodeValue"), text(code, "CodeMeaning")), text(code, "CodingSchemeDesignator")


def uids(items: Iterable[Any], keyword: str) -> frozenset[str]:
    """The values of a UID that are stated in any of the items."""
    return frozenset(text(item, keyword) for item in items) - {""}


def named_uids(path: Path, keyword: str) -> set[str]:
    """Every value of a UID, such as SeriesInstanceUID, that a DICOM file has or refers to."""
    with suppress(Exception), warnings.catch_warnings(action="ignore"), Opener() as opener:
        elements = _head(path, _REFERENCED_FRAMES, opener).iterall()
        return {str(element.value) for element in elements if element.keyword == keyword and element.value}
    return set()


def check_same_study(
    label: Label, studies: Set[str], frames_of_reference: Set[str], other: str, series: Set[str] = frozenset()
) -> None:
    """Refuse a DICOM label whose coordinates are not those of ``other``, where both say whose they are.

    Planning systems may file a label under a study of their own. It then counts by the ``series`` that it names.
    """
    if any(studies) and label.studies and not (label.studies & studies or label.series & series):
        raise InputError(
            f"{label.name} belongs to another study than {other}; give the two of one study. "
            "To follow a patient from an earlier study, give that study and this file as --prior."
        )
    if any(frames_of_reference) and label.frames_of_reference - frames_of_reference:
        raise InputError(
            f"{label.name} was drawn in another frame of reference than {other}, so it would lie in the wrong place; "
            "give the series that it was drawn on."
        )
