"""DICOM series and studies."""

from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..._shared.files import PathLike
from ...errors import InputError
from ..stored import Stored, damaged
from .choice import axial_t2, best_t2, is_t2, named_series
from .files import check_count, files_in, is_dicomdir, is_zip
from .header import read_header
from .series import Series, find_series, search
from .stack import Stack, read_series


def read_dicom(
    source: Path | list[Path],
    name: str,
    series: str | None = None,
    frame: int | None = None,
    drawn_on: Set[str] = frozenset(),
) -> tuple[Stored, Stack]:
    """Read the named series, the series that one file belongs to, or else the axial T2. See `read_scan`."""
    found, chosen = source_series(source, name)
    notes: tuple[str, ...] = ()
    if series is not None:
        chosen = named_series(found, str(series).strip(), name)
    elif chosen is None and len(found) > 1 and (marked := _marked(found, drawn_on)):
        chosen, notes = best_t2(marked), ("It is the series that the contours were drawn on.",)
    elif chosen is None:
        chosen, notes = axial_t2(found, name)
    stored, stack = read_series(chosen, name, frame, found)
    return replace(stored, notes=stored.notes + notes), stack


def _marked(found: list[Series], uids: Set[str]) -> list[Series]:
    return [series for series in found if series.uid in uids and is_t2(series) and series.first.plane == "axial"]


def source_series(source: Path | list[Path], name: str) -> tuple[list[Series], Series | None]:
    """The image series that a source leads to, at least one; and its own, if it is one file of a series."""
    if isinstance(source, Path) and not (source.is_dir() or is_zip(source) or is_dicomdir(source)):
        _check_image(source)
        beside = sorted({source, *source.parent.glob("[!.]*")})
        check_count(len(beside), name)
        found = find_series(beside)
        return found, next(series for series in found if source in series.paths)
    paths = source if isinstance(source, list) else files_in(source)
    if found := search(paths, name):
        return found, None
    headers = map(read_header, paths[:20])
    others = " and ".join(sorted({header.other_object or "" for header in headers if header}))
    raise InputError(
        f"{name} holds no DICOM images{others and ', only ' + others}; "
        "give a DICOM study or one image file, or use batch."
    )


def _check_image(path: Path) -> None:
    header = read_header(path)
    if header is None:
        raise InputError(
            f"{path} is not an image of a known format; give NIfTI, NRRD, MetaImage, or a DICOM folder or zip."
        )
    if header.other_object:
        raise InputError(f"{path} is {header.other_object}, not a scan; give the images that it belongs to.")
    if not header.whole:
        raise damaged(str(path))


def choose_axial_t2(series_files: Sequence[Sequence[PathLike]]) -> int | None:
    """Choose among series as `read_scan` does in a study. Only headers are read.

    Parameters
    ----------
    series_files
        The DICOM files of each series. An entry that is empty or unreadable is passed over.

    Returns
    -------
    int or None
        The index of the chosen entry; None if none may be T2.
    """
    indices: dict[Series, int] = {}
    for index, files in enumerate(series_files):
        with suppress(InputError):
            indices |= dict.fromkeys(find_series(map(Path, files)), index)
    candidates = sorted(filter(is_t2, indices), key=lambda series: (series.number, series.uid))
    return indices[best_t2(candidates)] if candidates else None
