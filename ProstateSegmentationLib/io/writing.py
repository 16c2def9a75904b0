"""Writing images, whole or not at all."""

import os
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from .._shared.files import PathLike, check_writable, replacing
from ..errors import InputError
from .formats import nifti, read_file, suffix
from .formats.gzip_trailer import gzip_checksum
from .formats.itk import itk_path
from .stored import damaged, from_image, shear_degrees, squared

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
    known = VOLUME_OUTPUTS + PICTURE_OUTPUTS if dimensions == 2 else VOLUME_OUTPUTS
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
    path = Path(path)
    kind = suffix(path)
    try:
        with itk_path(path, kind, writing=True) as name:
            sitk.WriteImage(_for_file(image, kind), name, useCompression=kind != ".nii")
        # ITK does not report every failed write, so a full disk shows only in what arrived.
        if not _is_complete(path, sitk.GetArrayViewFromImage(image).nbytes):
            raise damaged(str(path))
    except (RuntimeError, InputError) as error:
        raise OSError("the write did not complete") from error


def _for_file(image: sitk.Image, kind: str) -> sitk.Image:
    """The image with no metadata but Slicer's segments, and with square axes for NIfTI. Only a change copies voxels."""
    stored, bare = from_image(image), sitk.Image(image)
    for key in set(image.GetMetaDataKeys()) - stored.fields.keys():
        bare.MakeUnique()  # EraseMetaData does not do so itself, and would change the caller's image.
        bare.EraseMetaData(key)
    is_skewed = shear_degrees(stored.steps_mm) > nifti.ACCEPTED_SHEAR_DEGREES
    if kind in nifti.SUFFIXES and image.GetDimension() <= 3 and is_skewed:
        bare.SetDirection(squared(stored.steps_mm / np.linalg.norm(stored.steps_mm, axis=0)).ravel().tolist())
    return bare


def _is_complete(path: Path, voxel_bytes: int) -> bool:
    """Whether a file that ITK wrote reaches its end. Reading a volume back would take ten times as long as writing."""
    kind = suffix(path)
    if kind == ".nii":
        return path.stat().st_size == nifti.VOXEL_OFFSET + voxel_bytes
    if kind == ".nii.gz":
        return gzip_checksum(path, nifti.VOXEL_OFFSET + voxel_bytes) is not None
    if kind.endswith(".nrrd"):
        return gzip_checksum(path, voxel_bytes) is not None
    return bool(read_file(path).voxels.size)
