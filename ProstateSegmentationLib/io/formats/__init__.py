"""Image files: volumes through SimpleITK, and pictures through Pillow, which notices when they are truncated."""

import tempfile
import zlib
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..stored import Stored, damaged
from .itk import itk_settings
from .nifti import read_nifti
from .pictures import read_picture
from .text_header import read_nrrd_or_metaimage

VOLUME_SUFFIXES = (".nii.gz", ".nii", ".seg.nrrd", ".nrrd", ".seg.nhdr", ".nhdr", ".mha", ".mhd")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")
IMAGE_SUFFIXES = VOLUME_SUFFIXES + PICTURE_SUFFIXES


def suffix(path: Path) -> str:
    """The whole image suffix in lower case, or an empty string for any other file."""
    return next((known for known in IMAGE_SUFFIXES if path.name.lower().endswith(known)), "")


def read_file(path: Path) -> Stored:
    """Read a file that has one of ``IMAGE_SUFFIXES``.

    ITK gets a private copy under a plain name. It cannot open every name on every system, and asked for
    ``a.nii.gz`` it takes the voxels of an ``a.nii`` that lies beside it.
    """
    kind = suffix(path).removesuffix(".gz")
    try:
        if kind in PICTURE_SUFFIXES:
            return read_picture(path)
        # A damaged header's numbers can be anything; the checks that follow refuse them.
        with tempfile.TemporaryDirectory() as folder, itk_settings(), np.errstate(all="ignore"):
            return (read_nifti if kind == ".nii" else read_nrrd_or_metaimage)(path, Path(folder, "image" + kind))
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError, EOFError, OverflowError, zlib.error) as error:
        if cause := getattr(error, "strerror", None):
            raise InputError(f"Cannot read {path} ({cause}); check its permissions and the free disk space.") from error
        raise damaged(str(path)) from error
