"""Walking a folder of users' files."""

from collections.abc import Callable, Iterator
from pathlib import Path


def walk(root: Path, wanted: Callable[[Path], bool] = lambda path: True) -> Iterator[tuple[Path, list[Path] | OSError]]:
    """Each folder in name order, with its files or with the reason why they cannot be listed.

    Hidden files and folders are left out, as is whatever is not ``wanted``. Links are followed, but not in a circle.
    """
    waiting: list[tuple[Path, tuple[Path, ...]]] = [(root, ())]
    while waiting:
        folder, above = waiting.pop()
        try:
            real = folder.resolve()
            if any(place.is_relative_to(real) for place in above):
                continue
            paths = sorted(path for path in folder.iterdir() if not path.name.startswith(".") and wanted(path))
            subfolders = {path for path in paths if path.is_dir()}
        except OSError as error:
            yield folder, error
            continue
        waiting += [(path, (*above, real)) for path in sorted(subfolders, reverse=True)]
        yield folder, [path for path in paths if path not in subfolders]
