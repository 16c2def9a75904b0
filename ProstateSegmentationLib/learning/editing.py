"""Changing a library file. Writers take turns, and each change replaces the file in one step."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import SimpleITK as sitk

from .._shared.files import PathLike, exclusive, remove_leftovers
from .._shared.progress import Progress, Stages
from ..atlas.atlas import Atlas
from ..atlas.library import load_library, save_library
from ..errors import InputError
from ..io.labels import LabelSource
from ..io.pairing import pair_folders
from ..io.reading import Scan, read_scan, source_name
from .derived import with_atlases
from .duplicates import DuplicateScanError, find_duplicate
from .intake import read_atlas, read_atlases
from .templates import make_templates

FEWEST_SCANS_TO_EXPORT = 10
_WAIT_S = 120


def check_library_path(path: PathLike, *, may_exist: bool = True) -> None:
    """Refuse, before any work, a place where a library cannot or must not be written."""
    target = Path(path)
    if target.suffix.lower() != ".atlas" or target.is_dir():
        raise InputError(f"{target} cannot be a library; name a file that ends in .atlas.")
    if not target.resolve().parent.is_dir():
        raise InputError(f"The folder of {target} does not exist; create it first.")
    if target.exists() and not may_exist:
        raise InputError(f"{target} exists, and its atlases would be lost; choose another name or delete it first.")


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Wait for other writers of a library, and clear what a killed one left."""
    target = Path(path).resolve()
    try:
        with exclusive(target.with_name(f".{target.name}.lock"), _WAIT_S):
            remove_leftovers(target)
            yield
    except OSError as error:
        raise InputError(f"Cannot change {path} ({error.strerror}); check its folder, or try again later.") from error


def new_library(path: PathLike) -> None:
    """Start a library of one's own as a copy of the built-in one.

    Parameters
    ----------
    path
        The new ``.atlas`` file. An existing one is refused.
    """
    check_library_path(path, may_exist=False)
    with locked(path):
        check_library_path(path, may_exist=False)
        save_library(load_library(), path)


def add_atlas(
    path: PathLike,
    image: PathLike | sitk.Image | Scan,
    label: LabelSource,
    labels: str | None = None,
    series: str | None = None,
    frame: int | None = None,
    *,
    replace: bool = False,
) -> str:
    """Add a labelled scan to a library.

    Parameters
    ----------
    path
        The library file.
    image
        A T2 scan: a file, a DICOM folder, or an image in memory.
    label
        Its gland or zones, in any format and on any grid.
    labels
        What the label's values mean, as in "pz=1,tz=2".
    series, frame
        Choose within a DICOM study or a 4D file.
    replace
        If the library holds this scan, the new atlas takes the old one's place and id.

    Returns
    -------
    str
        The atlas's id.

    Raises
    ------
    DuplicateScanError
        If the library holds this scan, even re-saved, and ``replace`` is false. Its ``atlas_id`` says which.
    InputError
        If the pair would harm the library. The file is then unchanged.
    """
    load_library(path)
    atlas = read_atlas(read_scan(image, series=series, frame=frame), label, labels)
    return _store(path, [atlas], [source_name(label, "label")], replace)[0]


def add_atlases(
    path: PathLike,
    images: PathLike,
    labels_folder: PathLike,
    labels: str | None = None,
    series: str | None = None,
    frame: int | None = None,
    *,
    replace: bool = False,
    progress: Progress | None = None,
) -> list[str]:
    """Add every pair of two folders to a library in one write, or none if any is refused.

    Parameters
    ----------
    path, labels, series, frame, replace
        As for `add_atlas`, whose errors this raises.
    images, labels_folder
        Scans, as files or DICOM folders, and their labels, paired as for `build_library`.
    progress
        Called with the stage's name and the share done, 0 to 1.

    Returns
    -------
    list of str
        The atlases' ids, in the order of the scans' names.
    """
    load_library(path)
    pairs, stages = pair_folders(images, labels_folder)[0], Stages(progress)
    atlases = read_atlases(pairs, labels, stages, 0.9, series=series, frame=frame)
    ids = _store(path, atlases, [str(label) for _, label in pairs], replace)
    stages.end()
    return ids


def _store(path: PathLike, atlases: Sequence[Atlas], names: Sequence[str], replace: bool) -> list[str]:
    with locked(path):
        library = load_library(path)
        twins = [find_duplicate(library, atlas) for atlas in atlases]
        held = [(name, twin.id) for name, twin in zip(names, twins, strict=True) if twin]
        if held and not replace:
            more = f" (and so do {len(held) - 1} more)" if len(held) > 1 else ""
            raise DuplicateScanError(
                f"{held[0][0]} belongs to a scan that the library already holds as {held[0][1]}{more}; "
                "leave it out, or ask to replace that atlas.",
                held[0][1],
            )
        ids = [(twin or atlas).id for twin, atlas in zip(twins, atlases, strict=True)]
        added = {name: dataclasses.replace(atlas, id=name) for name, atlas in zip(ids, atlases, strict=True)}
        # What was derived from a replaced atlas leaves with it.
        others = with_atlases(library, [atlas for atlas in library.atlases if atlas.id not in added])
        in_order = {atlas.id: atlas for atlas in library.atlases} | added
        save_library(with_atlases(others, list(in_order.values())), path)
    return ids


def remove_atlases(path: PathLike, ids: Iterable[str]) -> None:
    """Remove atlases, with all their voxels.

    Parameters
    ----------
    path
        The library file.
    ids
        As `add_atlas` returned them, or the library lists them. At least one atlas must remain.
    """
    unwanted = load_library(path).known(ids)
    with locked(path):
        library = load_library(path)
        kept = library.only(atlas.id for atlas in library.atlases if atlas.id not in unwanted)
        save_library(with_atlases(library, kept.atlases), path)


def export_templates(path: PathLike, output: PathLike, count: int = 8, progress: Progress | None = None) -> None:
    """Write a copy that shows no patient: averages of the single scans take their place.

    Parameters
    ----------
    path
        The library file, which must hold ten single scans or more.
    output
        The new ``.atlas`` file. An existing one is refused.
    count
        How many averages.
    progress
        Called with the stage's name and the share done, 0 to 1.
    """
    check_library_path(output, may_exist=False)
    library = load_library(path)
    scans = [atlas for atlas in library.atlases if not atlas.is_template]
    if len(scans) < FEWEST_SCANS_TO_EXPORT:
        raise InputError(
            f"The library has {len(scans)} single scans, too few for an average to hide each patient; "
            f"add scans until it has {FEWEST_SCANS_TO_EXPORT}."
        )
    if not 1 <= count <= len(scans):
        raise InputError(f"Ask for 1 to {len(scans)} templates, not {count}.")
    stages = Stages(progress)
    templates = make_templates(scans, count, stages, (0, 1))
    with locked(output):
        check_library_path(output, may_exist=False)
        save_library(with_atlases(library, [*(a for a in library.atlases if a.is_template), *templates]), output)
    stages.end()
