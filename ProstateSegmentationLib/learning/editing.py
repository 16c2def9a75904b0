"""Changing a library file. Writers take turns, and each change replaces the file in one step."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path

import SimpleITK as sitk

from .._shared.files import PathLike, check_writable, exclusive, remove_leftovers
from .._shared.progress import Progress, Stages
from ..atlas.atlas import Atlas
from ..atlas.copies import find_duplicate
from ..atlas.library import Library, load_library, save_library
from ..errors import InputError
from ..io.labels import LabelSource
from ..io.pairing import pair_folders
from ..io.reading import Scan, source_name
from .derived import with_atlases
from .fine_tuning import MOST_AT_ONCE, fine_tune, next_to_fine_tune, with_new_deltas, without_delta
from .intake import read_atlas, read_atlases, read_labelled_scan
from .templates import make_templates

FEWEST_SCANS_TO_EXPORT = 10
LONGEST_NOTE = 200
_WAIT_S = 120


class DuplicateScanError(InputError):
    """The library already holds this scan, as the atlas ``atlas_id``."""

    #: The argument that settles it, which each interface names in its own way.
    option = "replace"

    def __init__(self, message: str, atlas_id: str = "") -> None:
        super().__init__(message)
        self.atlas_id = atlas_id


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
    note: str = "",
    progress: Progress | None = None,
) -> str:
    """Add a labelled scan to a library, and fine-tune the library's networks on it.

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
        If the library holds this scan, the new atlas takes the old one's place and id, and its note unless given one.
    note
        Your own words, to tell the atlas from others. They are stored in the library.
    progress
        Called with the stage's name and the share done, 0 to 1. An exception raised in it leaves the file unchanged.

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
    before = _check_changeable(path)
    note, stages = _checked_note(note), Stages(progress)
    atlas = read_atlas(read_labelled_scan(image, label, series, frame), label, labels)
    named = {source_name(label, "label"): dataclasses.replace(atlas, note=note)}
    return _store(path, before, named, replace, stages, 0.0)[0]


def add_atlases(
    path: PathLike,
    images: PathLike,
    labels_folder: PathLike,
    labels: str | None = None,
    series: str | None = None,
    frame: int | None = None,
    *,
    replace: bool = False,
    note: str = "",
    progress: Progress | None = None,
) -> list[str]:
    """Add every pair of two folders to a library in one write, or none if any is refused.

    All become atlases, and the networks are fine-tuned on five of them at most. `learn_library` takes up the others.

    Parameters
    ----------
    path, labels, series, frame, replace, note, progress
        As for `add_atlas`, whose errors this raises.
    images, labels_folder
        Scans, as files or DICOM folders, and their labels, paired as for `build_library`.

    Returns
    -------
    list of str
        The atlases' ids, in the order of the scans' names.
    """
    before = _check_changeable(path)
    note, pairs, stages = _checked_note(note), pair_folders(images, labels_folder)[0], Stages(progress)
    atlases = read_atlases(pairs, labels, stages, 0.3, series=series, frame=frame)
    named = {str(label): dataclasses.replace(one, note=note) for (_, label), one in zip(pairs, atlases, strict=True)}
    return _store(path, before, named, replace, stages, 0.3)


def _check_changeable(path: PathLike) -> Library:
    """The library as it is now. One that is missing, damaged or write-protected is refused before any work."""
    # On Windows a file cannot be opened while another writer moves it. A missing one gets no lock.
    with locked(path) if Path(path).is_file() else nullcontext():
        library = load_library(path)
        check_writable(path)
    return library


def _checked_note(note: str) -> str:
    """On one line."""
    note = " ".join(note.split())
    if len(note) > LONGEST_NOTE or not note.isprintable():
        raise InputError(f"A note must be plain text of at most {LONGEST_NOTE} characters; shorten or retype it.")
    return note


def _store(
    path: PathLike, before: Library, atlases: Mapping[str, Atlas], replace: bool, stages: Stages, done: float
) -> list[str]:
    """Add atlases, given by their labels' names. Other writers need not wait while they are learned from."""
    library, ids = _with_added(before, atlases, replace)
    deltas = fine_tune(library, next_to_fine_tune(library, ids), stages, done)
    stages.end()
    with locked(path):
        if (now := load_library(path)) is not before:
            library, ids = _with_added(now, atlases, replace)
        save_library(with_new_deltas(library, deltas), path)
    return ids


def _with_added(library: Library, atlases: Mapping[str, Atlas], replace: bool) -> tuple[Library, list[str]]:
    twins = {name: twin for name, atlas in atlases.items() if (twin := find_duplicate(library, atlas))}
    if twins and not replace:
        name, twin = next(iter(twins.items()))
        more = f" (and so do {len(twins) - 1} more)" if len(twins) > 1 else ""
        raise DuplicateScanError(
            f"{name} belongs to a scan that the library already holds as {twin.id}{more}; "
            "leave it out, or ask to replace that atlas.",
            twin.id,
        )
    added = {}
    for name, atlas in atlases.items():
        old = twins.get(name, atlas)
        added[old.id] = dataclasses.replace(atlas, id=old.id, note=atlas.note or old.note)
    # What was derived from a replaced atlas leaves with it.
    others = with_atlases(library, [atlas for atlas in library.atlases if atlas.id not in added])
    in_order = {atlas.id: atlas for atlas in library.atlases} | added
    return with_atlases(others, list(in_order.values())), list(added)


def learn_library(path: PathLike, progress: Progress | None = None) -> int:
    """Fine-tune a library's networks on up to five more of its single scans. Adding a scan does so by itself.

    Parameters
    ----------
    path
        The library file: one of an earlier release, or one that took more than five scans at once.
    progress
        As for `add_atlas`.

    Returns
    -------
    int
        How many single scans are still not learned from.
    """
    library, stages = load_library(path), Stages(progress)
    if waiting := without_delta(library):
        _check_changeable(path)
        deltas = fine_tune(library, waiting[:MOST_AT_ONCE], stages, 0.0)
        with locked(path):
            library = with_new_deltas(load_library(path), deltas)
            save_library(library, path)
    stages.end()
    return len(without_delta(library))


def set_atlas_note(path: PathLike, atlas_id: str, note: str) -> None:
    """Change the note of an atlas. No result changes by it.

    Parameters
    ----------
    path, note
        As for `add_atlas`. An empty note deletes the old one.
    atlas_id
        As `add_atlas` returned it, or the library lists it.
    """
    note = _checked_note(note)
    _check_changeable(path)
    with locked(path):
        library = load_library(path)
        library.known(atlas_id)
        atlases = [dataclasses.replace(one, note=note) if one.id == atlas_id else one for one in library.atlases]
        save_library(with_atlases(library, atlases), path)


def remove_atlases(path: PathLike, ids: Iterable[str]) -> None:
    """Remove atlases, with all their voxels and their weight deltas.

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
        save_library(with_atlases(library, library.without(unwanted).atlases), path)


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
