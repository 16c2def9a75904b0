"""Writing images, whole or not at all."""

import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from .._shared.files import PathLike, replacing
from ..errors import InputError
from .formats import read_file, suffix
from .formats.itk import itk_settings
from .stored import from_image, squared

#: Formats that are one file and keep the geometry.
VOLUME_OUTPUTS = (".nii.gz", ".nii", ".nrrd", ".seg.nrrd", ".mha")
PICTURE_OUTPUTS = (".png", ".tif", ".tiff")


def check_image_path(path: PathLike, dimensions: int = 3) -> None:
    """Refuse, before any work, a path that `write_image` could not write an image of so many dimensions to."""
    known = VOLUME_OUTPUTS + PICTURE_OUTPUTS * (dimensions == 2)
    if suffix(Path(path)) not in known:
        raise InputError(f"Cannot write an image as {path}; end the name with one of {', '.join(known)}.")
    check_output_path(path)


def check_output_path(path: PathLike) -> None:
    """Refuse a path that no file can be written to."""
    if Path(path).is_dir():
        raise InputError(f"Cannot write {path}, which is a folder; give a file name.")
    folder = Path(path).resolve().parent
    if not folder.is_dir():
        raise InputError(f"Cannot write {path}, because its folder does not exist; create the folder first.")
    if not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {path}, because its folder is read-only; choose another place.")


def write_image(image: sitk.Image, path: PathLike) -> None:
    """Write voxels and geometry atomically. Of the metadata, only Slicer's segment fields are kept."""
    check_image_path(path, image.GetDimension())
    kind, stored = suffix(Path(path)), from_image(image)
    if kind in PICTURE_OUTPUTS and stored.voxels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"Cannot write {stored.voxels.dtype} values as {path}; end the name with .nrrd or .nii.gz.")
    bare = sitk.GetImageFromArray(
        sitk.GetArrayViewFromImage(image), isVector="vector" in image.GetPixelIDTypeAsString()
    )
    bare.CopyInformation(image)
    for key, text in stored.fields.items():
        bare.SetMetaData(key, text)
    if kind.startswith(".nii") and image.GetDimension() <= 3:
        bare.SetDirection(squared(stored.steps_mm / np.linalg.norm(stored.steps_mm, axis=0)).ravel().tolist())
    # ITK knows only lower-case suffixes, and not every script in a path on every system.
    with (
        replacing(path) as scratch,
        itk_settings(),
        tempfile.TemporaryDirectory(dir=scratch.parent if str(scratch.parent).isascii() else None) as folder,
    ):
        plain = Path(folder, "image" + kind)
        try:
            sitk.WriteImage(bare, str(plain), useCompression=kind != ".nii")
            # ITK does not report every failed write, so a full disk shows only in what arrived.
            read_file(plain)
        except (RuntimeError, InputError) as error:
            raise OSError("the write did not complete") from error
        shutil.move(plain, scratch, shutil.copyfile)
