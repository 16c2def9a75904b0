"""Changing a library file. Writers take turns, and each change replaces the file in one step."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import SimpleITK as sitk

from .._shared.files import PathLike, exclusive, remove_leftovers
from .._shared.progress import Progress, Stages
from ..atlas.library import load_library, save_library
from ..errors import InputError
from ..io.reading import Scan, read_scan, source_name
from .derived import with_atlases
from .intake import read_atlas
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
    """Start a library of one's own as a copy of the built-in one."""
    check_library_path(path, may_exist=False)
    with locked(path):
        check_library_path(path, may_exist=False)
        save_library(load_library(), path)


def add_atlas(
    path: PathLike,
    image: PathLike | sitk.Image | Scan,
    label: PathLike | sitk.Image,
    labels: str | None = None,
    series: str | None = None,
    frame: int | None = None,
) -> str:
    """Add a labelled scan, and return its id. ``labels`` says what the values mean, as in "pz=1,tz=2"."""
    atlas = read_atlas(read_scan(image, series=series, frame=frame), label, labels, load_library(path))
    with locked(path):
        library = load_library(path)
        if any(other.id == atlas.id for other in library.atlases):
            raise InputError(
                f"{source_name(label, 'label')} belongs to a scan that the library already holds as {atlas.id}; "
                "to replace that atlas, remove it first."
            )
        save_library(with_atlases(library, (*library.atlases, atlas)), path)
    return atlas.id


def remove_atlases(path: PathLike, ids: Iterable[str]) -> None:
    """Remove atlases, with all their voxels."""
    unwanted = load_library(path).known(ids)
    with locked(path):
        library = load_library(path)
        kept = library.only(atlas.id for atlas in library.atlases if atlas.id not in unwanted)
        save_library(with_atlases(library, kept.atlases), path)


def export_templates(path: PathLike, output: PathLike, count: int = 8, progress: Progress | None = None) -> None:
    """Write a copy that shows no patient: ``count`` averages of the single scans take their place."""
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
        save_library(with_atlases(library, [*(a for a in library.atlases if a.is_template), *templates]), output)
    stages.end()
