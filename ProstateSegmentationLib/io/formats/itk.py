"""Calling ITK's readers and writers: their settings, the names that they can open, and the size limit."""

import locale
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import SimpleITK as sitk

from ..stored import check_size, is_out_of_memory
from .names import link_or_copy, name_in_place, plain_folder

#: How much more data than its header states a file may hold.
SURPLUS_BYTES = 1 << 20
_SETTINGS_LOCK = threading.RLock()


@contextmanager
def itk_settings() -> Iterator[None]:
    """Run ITK without warnings on the terminal, and with decimal points.

    In a decimal-comma locale ITK reads 1.5 in a NRRD as 1.

    Raises
    ------
    MemoryError
        In place of the RuntimeError with which ITK reports a failed allocation.
    """
    with _SETTINGS_LOCK:
        warned, numeric = sitk.ProcessObject.GetGlobalWarningDisplay(), locale.setlocale(locale.LC_NUMERIC)
        sitk.ProcessObject.SetGlobalWarningDisplay(False)
        locale.setlocale(locale.LC_NUMERIC, "C")
        try:
            yield
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise MemoryError("There is not enough memory for the image.") from error
            raise
        finally:
            sitk.ProcessObject.SetGlobalWarningDisplay(warned)
            locale.setlocale(locale.LC_NUMERIC, numeric)


@contextmanager
def itk_path(path: Path, suffix: str = "", writing: bool = False) -> Iterator[str]:
    """Give ITK a file, whatever its path, within `itk_settings`.

    The file is used where it lies if that is possible at all. The last resort is a copy in a private temporary folder.

    Parameters
    ----------
    path : Path
        The file.
    suffix : str
        What the name must end in, for a format that ITK knows by its lower-case suffix. Without it the name may end in
        anything, so tell ITK which ``imageIO`` to use.
    writing : bool
        Whether the block writes the file.

    Yields
    ------
    str
        The name to give SimpleITK.
    """
    if writing:
        path.touch()
    with itk_settings(), name_in_place(path, suffix) as name:
        if name:
            yield name
            return
        with plain_folder() as folder:
            alias = folder / ("image" + suffix)
            link_or_copy(path, alias)
            yield str(alias)
            if writing and not alias.is_symlink():
                shutil.copyfile(alias, path)


def read_information(file_name: str, image_io: str, name: str) -> sitk.ImageFileReader:
    """Have ITK read a header, and apply the size limit before any voxel is read. A refusal begins with ``name``."""
    reader = sitk.ImageFileReader()
    reader.SetFileName(file_name)
    reader.SetImageIO(image_io)
    reader.ReadImageInformation()
    check_size([*reader.GetSize(), reader.GetNumberOfComponents()], name)
    return reader
