"""What DICOM exports need of a scan and of names, checked before the work."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ...errors import InputError
from ...imaging.geometry import to_lps
from ...io.dicom.files import is_dicomdir, is_zip
from ...io.dicom.header import read_header
from ...io.dicom.stack import Stack
from ...io.reading import Scan

#: The length of DICOM's LO, in characters.
MAX_NAME_LENGTH = 64
_TOLERANCE_MM = 0.5
_ANONYMISE_AGAIN = "anonymise the series again, with each UID replaced by the same new one in every file."


def check_source(scan: Scan) -> Stack:
    """Refuse a scan that DICOM objects cannot refer to slice for slice.

    Parameters
    ----------
    scan
        Its image may be in any voxel order.

    Returns
    -------
    Stack
        The scan's view of its series. No file is read again.

    Raises
    ------
    InputError
        If the scan is not DICOM, no longer lies on its slices, or has UIDs that cannot be referred to.
    """
    if scan.dicom is None:
        raise InputError("DICOM outputs refer to the scan's DICOM files; give the scan as a DICOM series.")
    _check_uids(scan.dicom)
    _check_grid(scan.image, scan.dicom)
    return scan.dicom


def _check_uids(stack: Stack) -> None:
    headers = list({piece.header.path: piece.header for piece in stack.slices}.values())
    shared = {
        "series UID (SeriesInstanceUID)": {header.tags.get("SeriesInstanceUID", "") for header in headers},
        "study UID (StudyInstanceUID)": {header.tags.get("StudyInstanceUID", "") for header in headers},
        "frame of reference (FrameOfReferenceUID)": {header.tags.get("FrameOfReferenceUID", "") for header in headers},
    }
    instances = {header.instance for header in headers}
    own = {
        "instance UID (SOPInstanceUID)": instances,
        "SOP class (SOPClassUID)": {header.storage_class for header in headers},
    }
    faults = [f"have no {what}" for what, uids in (shared | own).items() if "" in uids]
    faults += [f"differ in their {what}" for what, uids in shared.items() if len(uids) > 1]
    if len(instances) < len(headers):
        faults.append("share an instance UID (SOPInstanceUID)")
    if faults:
        raise InputError(
            f"The scan's DICOM files {faults[0]}, so no DICOM object can refer to them; {_ANONYMISE_AGAIN}"
        )


def _as_stacked(image: sitk.Image, stack: Stack) -> sitk.Image:
    cosines = stack.directions.ravel().tolist()
    if np.allclose(image.GetDirection(), cosines, atol=1e-3):
        return image
    return sitk.DICOMOrient(image, sitk.DICOMOrientImageFilter.GetOrientationFromDirectionCosines(cosines))


def _check_grid(image: sitk.Image, stack: Stack) -> None:
    image = _as_stacked(image, stack)
    corners = np.vstack([np.zeros(3), np.diag(np.subtract(stack.size, 1))])
    expected_mm = stack.slices[0].position_mm + corners @ stack.steps_mm.T
    if image.GetSize() != stack.size or np.abs(to_lps(image, corners[:, ::-1]) - expected_mm).max() > _TOLERANCE_MM:
        raise InputError(
            "The scan's slices are not exactly those of its DICOM files, so no DICOM object can refer to them; "
            "segment the series as it is, neither cropped nor moved."
        )


def stacked(mask: sitk.Image, stack: Stack) -> sitk.Image:
    """A mask on the scan's grid, in any voxel order, with its voxels in the stack's order."""
    mask = _as_stacked(mask, stack)
    _check_grid(mask, stack)
    return mask


def check_names(names: Iterable[str]) -> None:
    """Refuse a structure's name that a segment or an ROI cannot bear. Any script is allowed.

    Raises
    ------
    InputError
        If a name is blank, longer than 64 characters, or holds a backslash or a control character.
    """
    for name in names:
        if not name.strip():
            fault = "is blank"
        elif len(name) > MAX_NAME_LENGTH:
            fault = f"is too long ({len(name)} characters, of at most {MAX_NAME_LENGTH})"
        elif "\\" in name:
            fault = "has a backslash"
        elif any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
            fault = "has a line break, a tab or another control character"
        else:
            continue
        shown = "".join(character if character.isprintable() else "?" for character in name[:100])
        raise InputError(f"DICOM cannot hold the name '{shown}', which {fault}; rename that structure.")


def holds_a_scan(path: Path) -> bool:
    """Whether a file is a zip, a DICOMDIR, or DICOM of another kind than those that an export writes."""
    if not path.is_file():
        return False
    if is_zip(path) or is_dicomdir(path):
        return True
    header = read_header(path)
    return bool(header and header.tags and header.tags.get("Modality") not in ("SEG", "RTSTRUCT", "SR"))
