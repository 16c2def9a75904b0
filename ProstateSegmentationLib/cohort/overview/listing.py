"""The list of a batch folder's cases, from which its tables, index page and data set are written."""

import hashlib
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..._shared.files import write_bytes
from ...errors import InputError
from ..inputs.digests import file_digest
from ..inputs.visits import in_date_order
from ..layout import INDEX, LESION_TABLE, SUMMARY, TABLE
from ..store.folder import WAIT_S, Store, holding
from ..store.migration import records as migration
from ..store.records import FORMAT
from ..store.rows import COLUMNS, Row, has_result, visit_of
from .dataset import update_dataset
from .lesions import lesion_table
from .page import index_page
from .statistics import summarise
from .table import Additions, Line, find_additions, read_lines, table

LISTING = ".listing.json"
_LOCK = ".listing-lock"
_SCAN_GONE = "Its scan is gone, so it is in no mean or export; put the scan back under its old name."


@dataclass(frozen=True)
class Listing:
    """A batch folder's cases."""

    rows: list[Row] = field(default_factory=list)
    #: The rows as the table last got them. Whatever else it holds is a person's.
    written: list[Row] = field(default_factory=list)
    #: The cohort's folder, relative to the output where the system allows that.
    scans: str = ""
    #: A sentence on the settings, for the index page.
    caption: str = ""
    #: Further sentences for the top of the index page, and for each case by its name.
    header: list[str] = field(default_factory=list)
    notes: dict[str, list[str]] = field(default_factory=dict)
    #: The hashes of the table of lesions and of the summary, as they were written.
    digests: dict[str, str] = field(default_factory=dict)
    format: int = FORMAT

    @property
    def is_behind(self) -> bool:
        """Whether the table does not show these rows yet."""
        shown, due = ([(row["stamp"], row["status"]) for row in rows] for rows in (self.written, self.rows))
        return shown != due

    def with_rows(self, rows: Iterable[Row]) -> "Listing":
        """The same with new rows for some cases, which need not be listed yet."""
        return replace(self, rows=list({row["case"]: row for row in (*self.rows, *rows)}.values()))


def read_listing(output: Path) -> Listing:
    """The listing as it was last written."""
    with suppress(OSError, ValueError, TypeError):
        plain = json.loads((output / LISTING).read_bytes())
        return Listing(**plain) if "format" in plain else _upgraded(Listing(**plain), Store(output))
    rows = migration.rows_from_table(_lines(output) or [], Store(output).records())
    return Listing(rows, rows)


def _upgraded(listing: Listing, store: Store) -> Listing:
    rows, written = (
        [migration.upgraded_row(row, store.record(row["case"])) for row in some]
        for some in (listing.rows, listing.written)
    )
    return replace(listing, rows=rows, written=written)


def with_latest_rows(listing: Listing, store: Store) -> Listing:
    """A case that was written since its row was listed, by another process or just before a kill, has its new row."""

    def latest(row: Row) -> Row:
        record = store.record(row["case"])
        if record is None or row["status"] == "missing" or record.row["stamp"] == row["stamp"]:
            return row
        return record.row | {"scan": row["scan"] or record.row["scan"]}

    return replace(listing, rows=[latest(row) for row in listing.rows])


def update_listing(store: Store, change: Callable[[Listing], Listing], *, publish: bool = True) -> list[str]:
    """Change the listing, and then write the files that show it, with all that people have added to the table.

    Parameters
    ----------
    store
        The batch folder.
    change
        Gives the new listing. Nobody else changes the present one meanwhile. A case that it drops keeps its row, as
        "missing", if a person has worked on it.
    publish
        False leaves the tables, the index page and the data set as they are.

    Returns
    -------
    list of str
        What the user should know of it.
    """
    with holding(store.output / _LOCK, WAIT_S):
        earlier = read_listing(store.output)
        listing = with_latest_rows(change(earlier), store)
        lines = _lines(store.output)
        additions = find_additions(lines, earlier.written, listing.rows) if lines else Additions()
        rows = sorted([*listing.rows, *_missing_rows(earlier, listing, additions, store)], key=lambda row: row["case"])
        listing = replace(listing, rows=in_date_order(rows, visit_of))
        # The table may be open in another program, and until it is written it holds the earlier rows.
        _write_listing(store.output, listing)
        return _publish(store, listing, lines, additions) if publish else []


def ensure_listing(store: Store) -> None:
    """Call this before a case is written. Without a listing, only its record tells what the table was given."""
    if not (store.output / LISTING).exists():
        update_listing(store, lambda listing: listing, publish=False)


def _missing_rows(earlier: Listing, listing: Listing, additions: Additions, store: Store) -> list[Row]:
    listed = {row["case"] for row in listing.rows}
    dropped = {row["case"]: row for row in (*earlier.written, *earlier.rows) if row["case"] not in listed}

    def has_work(name: str) -> bool:
        record = store.record(name)
        return bool(additions.cells.get(name) or (record and record.is_reviewed) or store.is_changed(name))

    rows = with_latest_rows(Listing([row for name, row in dropped.items() if has_work(name)]), store).rows
    return [row | {"status": "missing", "message": _SCAN_GONE} for row in rows]


def _publish(store: Store, listing: Listing, lines: list[Line] | None, additions: Additions) -> list[str]:
    """Any of these files may be open in another program. That stops none of the others."""
    output, rows, notes = store.output, listing.rows, []
    present = list(filter(has_result, rows))
    summary = summarise(present)
    page = index_page(rows, summary, [*listing.header, listing.caption], listing.notes)
    refusals: list[InputError] = []
    digests = dict(listing.digests)

    def attempt(action: Callable[[], object]) -> bool:
        try:
            action()
        except InputError as refusal:
            refusals.append(refusal)
            return False
        return True

    def write_own(name: str, content: bytes) -> None:
        found, digest = file_digest(output / name), hashlib.sha256(content).hexdigest()
        if found not in ("", digest, digests.get(name)):
            notes.append(f"{name} had been changed, so it was kept as {_set_aside(output / name)}.")
        if found != digest:
            write_bytes(output / name, content)
        digests[name] = digest

    def write_table() -> None:
        if lines is None:
            copy = _set_aside(output / TABLE)
            notes.append(f"{TABLE} no longer had its columns, so it was kept as {copy} and written anew.")
        write_bytes(output / TABLE, table(rows, additions))

    attempt(lambda: write_bytes(output / INDEX, page.encode("utf-8", "backslashreplace")))
    attempt(lambda: write_own(SUMMARY, json.dumps(summary, indent=2).encode() + b"\n"))
    attempt(lambda: notes.extend(update_dataset(store, rows)))
    attempt(lambda: write_own(LESION_TABLE, lesion_table(present)))
    listing = replace(listing, digests=digests)
    if attempt(write_table):
        # Without their stamps, the rows count as behind for as long as any file is.
        stamps = [None if refusals else row["stamp"] for row in rows]
        written = [{key: row[key] for key in COLUMNS} | {"stamp": one} for row, one in zip(rows, stamps, strict=True)]
        listing = replace(listing, written=written)
    _write_listing(output, listing)
    if refusals:
        raise refusals[-1]
    if moved := [name for name in additions.columns if lines and name not in lines[0]]:
        notes.append(f"Cells that were changed by hand in {TABLE} are now in {', '.join(moved)}.")
    return notes


def _set_aside(path: Path) -> str:
    """Copy a file that a person has changed to a name of its own."""
    name = f"edited-{file_digest(path)[:8]}-{path.name}"
    write_bytes(path.with_name(name), path.read_bytes())
    return name


def _lines(output: Path) -> list[Line] | None:
    try:
        return read_lines((output / TABLE).read_bytes())
    except FileNotFoundError:
        return []
    except OSError as error:
        raise InputError(f"Cannot read {output / TABLE} ({error.strerror}); close the program that has it.") from error


def _write_listing(output: Path, listing: Listing) -> None:
    write_bytes(output / LISTING, json.dumps(vars(listing)).encode())
