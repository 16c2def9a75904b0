"""Image files: volumes through SimpleITK, and pictures through Pillow, which notices when they are truncated."""

import errno
import zlib
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..stored import Stored, damaged
from . import nifti, text_header
from .itk import itk_settings
from .pictures import read_picture

VOLUME_SUFFIXES = (*nifti.SUFFIXES, ".seg.nrrd", ".nrrd", ".seg.nhdr", ".nhdr", ".mha", ".mhd")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")
IMAGE_SUFFIXES = VOLUME_SUFFIXES + PICTURE_SUFFIXES


def suffix(path: Path) -> str:
    """The whole image suffix in lower case, or an empty string for any other file."""
    return next((known for known in IMAGE_SUFFIXES if path.name.lower().endswith(known)), "")


def data_file(path: Path) -> Path | None:
    """The file that holds the voxels of a detached header (.hdr, .nhdr or .mhd), or None for any other file."""
    if suffix(path) in nifti.PAIR_SUFFIXES:
        return nifti.other_half(path)
    return text_header.data_file(path) if suffix(path).endswith((".nhdr", ".mhd")) else None


def header_file(path: Path) -> Path:
    """The .hdr of an .img that has one beside it, and otherwise the file itself: DICOM files are named .img too."""
    return (path.name.lower().endswith((".img", ".img.gz")) and nifti.other_half(path)) or path


def read_file(path: Path) -> Stored:
    """Read an image file where it lies.

    Parameters
    ----------
    path : Path
        Ends in one of `IMAGE_SUFFIXES`.

    Returns
    -------
    Stored
        Its voxels and geometry.

    Raises
    ------
    InputError
        If it is damaged, unsupported, too large or forbidden.
    MemoryError
        If it does not fit in memory.
    """
    try:
        if suffix(path) in PICTURE_SUFFIXES:
            return read_picture(path)
        # A damaged header's numbers can be anything; the checks that follow refuse them.
        with itk_settings(), np.errstate(all="ignore"):
            if suffix(path) in nifti.SUFFIXES:
                return nifti.read_nifti(path, is_pair=suffix(path) in nifti.PAIR_SUFFIXES)
            return text_header.read_nrrd_or_metaimage(path)
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError, EOFError, OverflowError, zlib.error) as error:
        if getattr(error, "errno", None) == errno.ENOMEM:
            raise MemoryError(f"There is not enough memory to read {path}.") from error
        if cause := getattr(error, "strerror", None):
            raise InputError(f"Cannot read {path} ({cause}); check its permissions.") from error
        raise damaged(str(path)) from error
