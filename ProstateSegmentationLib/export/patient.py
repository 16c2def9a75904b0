"""The patient's and study's attributes of a DICOM scan, as the exports repeat them."""

from contextlib import suppress
from copy import deepcopy
from typing import TYPE_CHECKING, NamedTuple

from ..io.dicom.stack import Stack
from ..io.reading import Scan

if TYPE_CHECKING:
    from pydicom import Dataset

#: The value representations that a character set applies to.
_TEXT = ("PN", "LO", "SH", "ST", "LT", "UT", "UC")


class Patient(NamedTuple):
    """What a report says of the patient, on request. Each is None if the scan does not have it."""

    name: str | None = None
    id: str | None = None
    #: As 2020-01-31.
    study_date: str | None = None


def patient_of(scan: Scan) -> Patient:
    """Only a DICOM scan knows its patient. A name reads "Family, Given", in each script that the scan gives."""
    if scan.dicom is None:
        return Patient()
    attributes = patient_and_study(scan.dicom)
    names = []
    for group in str(attributes.get("PatientName") or "").split("="):
        family, *others = group.split("^")
        names.append(", ".join(filter(None, (family.strip(), " ".join(" ".join(others).split())))))
    name, number = " / ".join(filter(None, names)), str(attributes.get("PatientID") or "").strip()
    return Patient(name or None, number or None, scan.study_date or None)


def patient_and_study(stack: Stack) -> "Dataset":
    """A copy of the scan's own attributes, with their text in Unicode.

    Some writers store UTF-8 and declare no character set. pydicom reads that as Latin-1, which keeps the bytes.
    """
    attributes = deepcopy(stack.patient_and_study)
    if attributes.get("SpecificCharacterSet") in (None, "", "ISO_IR 6"):
        for element in attributes.iterall():
            if element.VR in _TEXT and element.VM == 1 and not str(element.value).isascii():
                with suppress(UnicodeError):
                    element.value = str(element.value).encode("latin-1").decode("utf-8")
    return attributes
