"""Telling whether one of our own segmentations lies on its own scan, though the file holds no identifier.

The fingerprint is one bit for each of 512 places around the gland: whether the scan is brighter there than 2 mm away.
Another file format, voxel order, scale or bias correction keeps nearly all the bits. Another scan keeps about half.
"""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from ..._shared.arrays import Array
from ...errors import InputError
from ...imaging.geometry import nonzero_box, to_index, to_lps
from .segments import Label

#: The NRRD field that holds it.
FINGERPRINT_FIELD = "Segmentation_ScanFingerprint"
#: LPS offsets from the gland's middle, and from each place to its neighbour. Both are part of the file format.
_PLACES_MM = (np.argwhere(np.ones((8, 8, 8))) - 3.5) * 8.0
_NEIGHBOUR_MM = np.array([1.6, 1.2, 0.0])
#: Copies that were resampled or smoothed keep 77% or more. The same texture, grown by a fifth, keeps 72% or less.
_LEAST_AGREEMENT = 0.74
_FEWEST_PLACES = 100


def scan_fingerprint(scan: sitk.Image, gland: sitk.Image) -> str:
    """The text of `FINGERPRINT_FIELD`: the gland's middle in LPS mm, the bits, and which places count, in hex."""
    box = nonzero_box(sitk.GetArrayViewFromImage(gland))
    centre_mm = to_lps(gland, np.array([(side.start + side.stop - 1) / 2 for side in box])).round(2)
    bits = (np.packbits(part).tobytes().hex() for part in _bits(scan, centre_mm))
    return " ".join([*(f"{mm:.2f}" for mm in centre_mm), *bits])


def check_same_scan(label: Label, scan: sitk.Image) -> None:
    """Refuse a label whose fingerprint is that of another scan. One with none, or a damaged one, passes."""
    try:
        *centre, bits, valid = label.fingerprint.split()
        centre_mm = np.array(centre, float).reshape(3)
        brighter, counts = (
            np.unpackbits(np.frombuffer(bytes.fromhex(part), np.uint8)).view(bool).reshape(len(_PLACES_MM))
            for part in (bits, valid)
        )
    except ValueError:
        return
    own_brighter, own_counts = _bits(scan, centre_mm)
    same = (brighter == own_brighter)[counts & own_counts]
    if len(same) >= _FEWEST_PLACES and same.mean() < _LEAST_AGREEMENT:
        raise InputError(
            f"{label.name} was made on another scan, so it would lie in the wrong place; give that scan, or choose its "
            "series with --series. To follow a patient from an earlier scan, give that scan and this file as --prior."
        )


def _bits(scan: sitk.Image, centre_mm: Array) -> tuple[Array, Array]:
    """Whether each place is brighter than its neighbour, and whether both lie in the scan and differ."""
    voxels = sitk.GetArrayViewFromImage(scan)
    here, beside = (
        ndimage.map_coordinates(voxels, to_index(scan, centre_mm + _PLACES_MM + step).T, float, order=1, cval=np.nan)
        for step in (0, _NEIGHBOUR_MM)
    )
    return here > beside, (here > beside) | (here < beside)
