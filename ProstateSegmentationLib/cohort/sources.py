"""Finding the scan of a finished case again, wherever its cohort has been moved."""

import os
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING

from ..errors import InputError
from . import released
from .cases import Case
from .listing import read_listing
from .store import Record, Saved, read_state

if TYPE_CHECKING:
    from ..io.reading import Scan


class ScanNotFoundError(InputError):
    """A case's scan is in none of the places tried. Open the batch again with the folder of its scans."""


@dataclass(frozen=True)
class Source:
    """A case's scan, and where it was found."""

    case: Case
    root: Path
    scan: "Scan"
    frame: int | None


def find_source(saved: Saved, output: Path, scans: Path | None, *, t2_only: bool = False) -> Source:
    """The case's scan, from the first of the likely places that has it unchanged.

    Parameters
    ----------
    saved, output
        The case, and the folder of results that holds it.
    scans
        The cohort's folder, if the user has named it. No other place is then tried.
    t2_only
        As for `Batch.load`.
    """
    from .saved import read_saved_scan

    folder, record = saved.folder, saved.record
    place = released.scan_place(record) if record.key else read_state(folder)["place"]
    refusal: InputError | None = None
    for root in [scans] if scans else _roots(output, record, place):
        if case := _case_at(root, place, saved):
            read = replace(case, dicom_files=case.t2_files) if t2_only and case.t2_files else case
            try:
                return Source(case, root, *read_saved_scan(saved, read, root))
            except InputError as error:
                refusal = refusal or error
    raise refusal or ScanNotFoundError(
        f"The scan of {record.row['case']} is no longer at {record.row['scan']}; give the folder of the scans."
    )


def _roots(output: Path, record: Record, place: str) -> list[Path]:
    listing, depth = read_listing(output), len(Path(place).parts)
    scan = next((row["scan"] for row in listing.rows if row["case"] == record.row["case"]), record.row["scan"])
    # The path may have been written on another system, and this class takes the separators of both.
    names = PureWindowsPath(scan).parts
    roots = [output / listing.scans] if listing.scans else []
    roots.append(Path(scan, *[".."] * depth))
    roots += [output.parent / name for name in names[-depth - 1 :][:1]] + [output.parent]
    return list(dict.fromkeys(Path(os.path.normpath(root)) for root in roots if root.is_absolute()))


def _case_at(root: Path, place: str, saved: Saved) -> Case | None:
    """The case as it would be under ``root``, if its files are there."""
    from ..io.dicom.files import on_disk
    from .finding import find_cases

    name, path = saved.record.row["case"], root / place
    if not on_disk(path).exists():
        return None
    if not saved.record.key:
        state = read_state(saved.folder)
        files, t2_files = ([root / file for file in state.get(key, ())] for key in ("dicom_files", "t2_files"))
        present = {file for file in files if on_disk(file).exists()}
        return Case(name, path, tuple(sorted(present)), t2_files=tuple(sorted(present.intersection(t2_files))))
    if path.is_file():
        return Case(name, path)
    found = [case for case in find_cases(path, lambda path: True) if case.path == path and case.dicom_files]
    named = [case for case in found if case.first_file.name == name.rpartition("/")[2]] or found
    return replace(named[0], name=name) if len(named) == 1 else Case(name, path)
