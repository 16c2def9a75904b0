"""The other series of a scan's study that show the same place."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..imaging.geometry import to_index, to_lps
from .dicom.choice import best_t2, is_t2
from .dicom.contrast import says_t2
from .dicom.stack import read_series
from .labels.dicom import named_uids
from .labels.opening import dicom_labels_in
from .reading import Scan, checked_scan

_STUDY = "the study"


def find_companions(scan: Scan) -> dict[str, Scan]:
    """Read the study's own sagittal and coronal T2.

    Parameters
    ----------
    scan
        Only the series that were found with it are considered, and only those in its frame of reference.

    Returns
    -------
    dict of Scan
        Under "sagittal" and "coronal", each on its own grid. A plane that has no readable T2 is left out.
    """
    companions = {}
    for plane in ("sagittal", "coronal"):
        candidates = [
            series
            for series in (scan.dicom.siblings if scan.dicom else ())
            if series.first.plane == plane and series.frame_of_reference == scan.frame_of_reference_uid
            if is_t2(series) and says_t2(series.first)
        ]
        while candidates and plane not in companions:
            candidates.remove(best := best_t2(candidates, plane))
            with suppress(InputError):
                companion = checked_scan(*read_series(best, _STUDY), _STUDY)
                if overlaps(companion.image, scan.image):
                    companions[plane] = companion
    return companions


def drawn_on(label: object) -> set[str]:
    """The UIDs of the series that a DICOM SEG or RTSTRUCT names; none for any other label.

    A study may hold a repeat of the T2, and the patient may have moved between the two.
    """
    files = dicom_labels_in(Path(label)) if isinstance(label, str | os.PathLike) else []
    return {uid for file in files for uid in named_uids(file, "SeriesInstanceUID")}


def overlaps(image: sitk.Image, other: sitk.Image) -> bool:
    """Whether an image holds any of the middle half of another, in patient coordinates."""
    shares = np.moveaxis(np.mgrid[0.25:0.75:9j, 0.25:0.75:9j, 0.25:0.75:9j], 0, -1)
    indices = to_index(image, to_lps(other, shares * (np.array(other.GetSize()[::-1]) - 1))).round()
    return bool(((indices >= 0) & (indices < image.GetSize()[::-1])).all(axis=-1).any())
