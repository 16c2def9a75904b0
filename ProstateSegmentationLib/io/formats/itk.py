"""SimpleITK's reader, in two steps, so that the size limit is applied before any voxel is read."""

import locale
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import SimpleITK as sitk

from ..._shared.files import scratch_folder
from ..stored import Stored, check_size, from_image

#: How much more data than its header states a file may hold.
SURPLUS_BYTES = 1 << 20
_SETTINGS_LOCK = threading.RLock()


@contextmanager
def itk_settings() -> Iterator[None]:
    """No warnings on the terminal, and decimal points: in a decimal-comma locale ITK reads 1.5 in a NRRD as 1."""
    with _SETTINGS_LOCK:
        warned, numeric = sitk.ProcessObject.GetGlobalWarningDisplay(), locale.setlocale(locale.LC_NUMERIC)
        sitk.ProcessObject.SetGlobalWarningDisplay(False)
        locale.setlocale(locale.LC_NUMERIC, "C")
        try:
            yield
        finally:
            sitk.ProcessObject.SetGlobalWarningDisplay(warned)
            locale.setlocale(locale.LC_NUMERIC, numeric)


@contextmanager
def itk_path(path: Path, suffix: str = "", writing: bool = False) -> Iterator[str]:
    """Yield a name under which ITK can open a file."""
    if str(path).isascii() and path.name.endswith(suffix):
        yield str(path)
        return
    with scratch_folder() as folder:
        plain = folder / ("image" + suffix)
        if not writing:
            shutil.copyfile(path, plain)
        yield str(plain)
        if writing:
            shutil.copyfile(plain, path)


def read_information(header: bytes, copy: Path, image_io: str, name: str) -> sitk.ImageFileReader:
    """Save a header as ``copy``, and have ITK read it."""
    copy.write_bytes(header)
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(copy))
    reader.SetImageIO(image_io)
    reader.ReadImageInformation()
    check_size([*reader.GetSize(), reader.GetNumberOfComponents()], name)
    return reader


def read_voxels(reader: sitk.ImageFileReader) -> Stored:
    image = reader.Execute()
    view = from_image(image)
    return replace(view, voxels=view.voxels.copy())
