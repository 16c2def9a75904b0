"""Image files.

They are not left to ITK, which fills a truncated file with zeros, turns NaN into zero, refuses slightly
skewed NIfTI and writes its complaints to the terminal. The tests hold every reader to ITK's geometry.
"""

import zlib
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..stored import Stored, damaged
from .metaimage import read_metaimage
from .nifti import read_nifti
from .nrrd import read_nrrd
from .pictures import read_picture

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")
_READERS = {
    **dict.fromkeys((".nii.gz", ".nii"), read_nifti),
    **dict.fromkeys((".seg.nrrd", ".nrrd", ".seg.nhdr", ".nhdr"), read_nrrd),
    **dict.fromkeys((".mha", ".mhd"), read_metaimage),
    **dict.fromkeys(PICTURE_SUFFIXES, read_picture),
}
IMAGE_SUFFIXES = tuple(_READERS)
VOLUME_SUFFIXES = tuple(known for known in IMAGE_SUFFIXES if known not in PICTURE_SUFFIXES)


def suffix(path: Path) -> str:
    """The whole image suffix in lower case, or an empty string for any other file."""
    return next((known for known in IMAGE_SUFFIXES if path.name.lower().endswith(known)), "")


def read_file(path: Path) -> Stored:
    """Read a file that has one of ``IMAGE_SUFFIXES``."""
    try:
        # A damaged header's numbers can be anything; the checks that follow refuse them.
        with np.errstate(all="ignore"):
            return _READERS[suffix(path)](path)
    except InputError:
        raise
    except OSError as error:
        if error.strerror:
            raise InputError(
                f"Cannot read {error.filename or path} ({error.strerror}); check its name and permissions."
            ) from error
        raise damaged(str(path)) from error
    except (ValueError, LookupError, EOFError, OverflowError, zlib.error) as error:
        raise damaged(str(path)) from error
