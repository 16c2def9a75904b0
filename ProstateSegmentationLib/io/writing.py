"""Writing images, whole or not at all."""

import os
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from .._shared.files import PathLike, check_writable, replacing
from ..errors import InputError
from .formats import read_file, suffix
from .formats.itk import itk_path
from .stored import from_image, squared

#: Formats that are one file and keep the geometry.
VOLUME_OUTPUTS = (".nii.gz", ".nii", ".nrrd", ".seg.nrrd", ".mha")
PICTURE_OUTPUTS = (".png", ".tif", ".tiff")


def check_image_path(path: PathLike, dimensions: int = 3) -> None:
    """Refuse, before any work, a path that `write_image` could not write to.

    Parameters
    ----------
    path : path
        The file to be written.
    dimensions : int
        Of the image. Only a 2D image may be a picture.
    """
    known = VOLUME_OUTPUTS + PICTURE_OUTPUTS * (dimensions == 2)
    if suffix(Path(path)) not in known:
        raise InputError(f"Cannot write an image as {path}; end the name with one of {', '.join(known)}.")
    check_output_path(path)


def check_output_path(path: PathLike) -> None:
    """Refuse, before any work, a path that no file can be written to.

    Parameters
    ----------
    path : path
        The file to be written. It must not be protected or open elsewhere, and its folder must exist and be writable.
    """
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a forbidden folder or an overlong name)
        raise InputError(f"Cannot write {path}, which is a folder; give a file name.")
    check_writable(path)


def write_image(image: sitk.Image, path: PathLike) -> None:
    """Write an image whole or not at all.

    Parameters
    ----------
    image : SimpleITK.Image
        Its voxels and geometry are written. Of its metadata, only Slicer's segment fields are.
    path : path
        Ends in one of `VOLUME_OUTPUTS` or, for a 2D image of 8 or 16 unsigned bits, of `PICTURE_OUTPUTS`.

    Raises
    ------
    InputError
        If the file cannot be written. An earlier file is then unchanged.
    """
    check_image_path(path, image.GetDimension())
    dtype = sitk.GetArrayViewFromImage(image).dtype
    if suffix(Path(path)) in PICTURE_OUTPUTS and dtype not in (np.uint8, np.uint16):
        raise InputError(f"Cannot write {dtype} values as {path}; end the name with .nrrd or .nii.gz.")
    with replacing(path) as scratch:
        save_image(image, scratch)


def save_image(image: sitk.Image, path: PathLike) -> None:
    """Write an image straight to a path that is already a scratch.

    Parameters
    ----------
    image : SimpleITK.Image
        As for `write_image`.
    path : path
        From `replacing`, or in a `scratch_folder`. Its suffix gives the format.

    Raises
    ------
    OSError
        If the file did not arrive whole. `replacing` reports that under the name of its target.
    """
    kind, stored = suffix(Path(path)), from_image(image)
    bare = sitk.GetImageFromArray(
        sitk.GetArrayViewFromImage(image), isVector="vector" in image.GetPixelIDTypeAsString()
    )
    bare.CopyInformation(image)
    for key, text in stored.fields.items():
        bare.SetMetaData(key, text)
    if kind.startswith(".nii") and image.GetDimension() <= 3:
        bare.SetDirection(squared(stored.steps_mm / np.linalg.norm(stored.steps_mm, axis=0)).ravel().tolist())
    try:
        with itk_path(Path(path), kind, writing=True) as name:
            sitk.WriteImage(bare, name, useCompression=kind != ".nii")
        # ITK does not report every failed write, so a full disk shows only in what arrived.
        read_file(Path(path))
    except (RuntimeError, InputError) as error:
        raise OSError("the write did not complete") from error
