"""DICOM series and studies."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

from ...errors import InputError
from ..stored import Stored, damaged
from .choice import axial_t2, named_series
from .series import files_under, find_series, image_header
from .stack import read_series

MAX_FILES = 50_000


def read_dicom(source: Path | list[Path], name: str, series: str | None = None, frame: int | None = None) -> Stored:
    """Read the named series or the axial T2 of a folder or some files, or the series that one file belongs to."""
    paths = source if isinstance(source, list) else _candidates(source)
    if len(paths) > MAX_FILES:
        raise InputError(f"{name} leads to more than {MAX_FILES:,} files; give the folder of one study.")
    found = find_series(paths)
    if not found:
        raise InputError(f"{name} holds no DICOM images; give a DICOM folder or one image file, or use batch.")
    notes: tuple[str, ...] = ()
    if series is not None:
        chosen = named_series(found, str(series).strip(), name)
    elif isinstance(source, Path) and source.is_file():
        chosen = next(one for one in found if source in one.paths)
    else:
        chosen, notes = axial_t2(found, name)
    stored = read_series(chosen, frame, name)
    return replace(stored, notes=stored.notes + notes)


def _candidates(path: Path) -> list[Path]:
    """The files under a folder, or beside a DICOM file."""
    if path.is_dir():
        return list(islice(files_under(path), MAX_FILES + 1))
    header = image_header(path)
    if header is None:
        raise InputError(f"{path} is not an image of a known format; give NIfTI, NRRD, MetaImage or a DICOM folder.")
    if not header.whole:
        raise damaged(str(path))
    return sorted({path, *path.parent.glob("[!.]*")})
