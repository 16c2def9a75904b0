"""Loading a case: its scan, wherever the cohort has been moved, and its result."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...io.dicom.files import on_disk
from ...io.reading import Scan, Source, read_scan
from ...result.case import Result
from ...result.editing import reconcile, with_outline
from ...result.stored import OtherScanError, from_stored, is_of_scan
from ..inputs.case import Case
from ..layout import AUTOMATIC, LOCATION, STORED_RESULT
from .masks import read_gland_and_zones, read_region, region_files
from .migration import results as migration
from .records import FORMAT, CaseState, Location, ScanChangedError, ScanNotFoundError


@dataclass(frozen=True)
class FoundScan:
    """A case's scan, and where it was found."""

    case: Case
    #: The cohort's folder.
    root: Path
    scan: Scan
    frame: int | None


def read_location(state: CaseState) -> Location:
    """Where a case's scan lies below the cohort's folder."""
    return migration.read_location(state) if state.record.original else Location(**_read(state.folder / LOCATION))


def find_scan(state: CaseState, roots: Iterable[Path], *, t2_only: bool = False) -> FoundScan:
    """A case's scan, from the first of some folders that has it unchanged.

    Parameters
    ----------
    state
        The case.
    roots
        Where the cohort's folder may be.
    t2_only
        Whether to pass over the series of a DICOM study that are not T2.
    """
    location = read_location(state)
    refusal: InputError | None = None
    for root in roots:
        if on_disk(root / location.place).exists():
            files = {root / file for file in location.dicom_files if on_disk(root / file).exists()}
            t2_files = files.intersection(root / file for file in location.t2_files)
            case = Case(state.name, root / location.place, tuple(sorted(files)), t2_files=tuple(sorted(t2_files)))
            try:
                return read_own_scan(state, case, root, t2_only=t2_only)
            except InputError as error:
                refusal = refusal or error
    raise refusal or ScanNotFoundError(
        f"The scan of {state.name} is no longer at {state.record.row['scan']}; give the folder of the scans."
    )


def read_own_scan(
    state: CaseState, case: Case, root: Path, frame: int | None = None, *, t2_only: bool = False
) -> FoundScan:
    """The scan that a case's masks belong to, or else `ScanChangedError`. ``frame`` serves if none was recorded."""
    location = read_location(state)
    if location.scan is None:
        case, scan, frame = migration.read_unidentified_scan(state, case, frame)
        return FoundScan(case, root, scan, frame)
    # An earlier release did not store the ADC map with the result.
    source = case.t2_source if t2_only and not state.record.original else case.source
    chosen = {root / file for file in location.chosen}
    if chosen and chosen <= set(case.dicom_files):
        scan = _read_chosen(source, chosen, location.frame)
    else:
        scan = read_scan(source, frame=location.frame)
    if not is_of_scan(vars(location), scan):
        raise ScanChangedError(case.path, state.folder)
    return FoundScan(case, root, scan, location.frame)


def check_scan(state: CaseState, result: Result) -> None:
    """Refuse a result of another scan than a case's, without reading that."""
    location = read_location(state)
    if location.scan and not is_of_scan(vars(location), result.scan):
        raise other_scan(state)


def other_scan(state: CaseState) -> OtherScanError:
    """The refusal of a result that is not of a case's scan."""
    return OtherScanError(f"This outline is of another scan than that of {state.name}; load the case again.")


def read_result(state: CaseState, scan: Scan) -> Result:
    """A case's result: its draft, or else the stored one with whatever other programs have changed in its masks."""
    if state.draft and state.draft.format == FORMAT:
        return from_stored(state.draft.result, scan)
    if state.record.original:
        return migration.read_result(state, scan)
    result = from_stored(_read(state.folder / STORED_RESULT), scan)
    return _with_edits(result, state) if state.edited else result


def restoration_notes(state: CaseState) -> list[str]:
    """A sentence for each region's file that was deleted, and that `read_result` brings back."""
    lost = [] if state.draft or state.record.original else [file for file, found in state.edited.items() if not found]
    return [f"{file} had been deleted, and is restored; to remove that region, erase it." for file in lost]


def automatic_file(state: CaseState) -> Path | None:
    """The file that holds a case's outline before any correction, if there is one."""
    path = state.folder / AUTOMATIC
    return path if path.exists() else migration.automatic_file(state)


def _read_chosen(study: Source, chosen: set[Path], frame: int | None) -> Scan:
    """Images that came since, or a later release, may have changed or spoiled the choice of a series in a study."""
    with suppress(InputError):
        scan = read_scan(study, frame=frame)
        if set(scan.dicom_files) == chosen:
            return scan
    return read_scan(sorted(chosen), frame=frame)


def _with_edits(result: Result, state: CaseState) -> Result:
    """A region whose file was deleted comes back, in case that was an accident. Its approval does not."""
    regions = []
    for file, region in zip(region_files(result), result.regions, strict=True):
        mask = read_region(state.folder / file, result.scan) if file in state.edited else None
        regions.append(region if mask is None else replace(region, mask=mask))
    result = replace(result, regions=tuple(regions))
    if result.approval and not all(state.edited.values()):
        result = replace(result, approval=replace(result.approval, digest=""))
    return with_outline(reconcile(result), *read_gland_and_zones(state, result.scan, result))


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path} is missing or damaged; restore it, or move its folder away to start anew.") from error
