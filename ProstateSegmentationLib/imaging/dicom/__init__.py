"""DICOM series and studies."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

from ...errors import InputError
from ..stored import Stored
from .choice import axial_t2, named_series
from .series import MAX_FILES, files_under, find_series, find_studies, image_header
from .stack import read_series

__all__ = ["find_studies", "read_dicom"]


def read_dicom(path: Path, series: str | None = None, frame: int | None = None) -> Stored:
    """Read a folder's axial T2 or named series, or the series that one file belongs to."""
    name = str(path)
    if path.is_dir():
        paths = list(islice(files_under(path), MAX_FILES + 1))
    elif image_header(path):
        paths = sorted(other for other in path.parent.iterdir() if other == path or not other.name.startswith("."))
    else:
        raise InputError(f"{name} is not an image of a known format; give NIfTI, NRRD, MetaImage or a DICOM folder.")
    if len(paths) > MAX_FILES:
        raise InputError(f"There are more than {MAX_FILES:,} files at {name}; give the folder of one study.")
    found = find_series(paths)
    if not found:
        raise InputError(f"{name} holds no DICOM images; give a DICOM folder or one image file, or use batch.")
    notes: tuple[str, ...] = ()
    if series is not None:
        chosen = named_series(found, str(series).strip(), name)
    elif path.is_dir():
        chosen, notes = axial_t2(found, name)
    else:
        chosen = next(one for one in found if path in one.paths)
    stored = read_series(chosen, frame, name)
    return replace(stored, notes=stored.notes + notes)
