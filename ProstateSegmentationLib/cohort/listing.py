"""The list of an output folder's cases, from which its table and index page are written."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from .._shared.files import replacing
from ..errors import InputError
from .cases import file_digest
from .exports import describe_dataset
from .store import CASES, read_record
from .summary import INDEX, TABLE, index_page
from .table import COLUMNS, Additions, Line, Row, find_additions, read_lines, table

_LISTING = ".listing.json"


@dataclass(frozen=True)
class Listing:
    rows: list[Row] = field(default_factory=list)
    #: The rows as the table last got them. Whatever else it holds is a person's.
    written: list[Row] = field(default_factory=list)
    #: The cohort's folder, relative to the output where the system allows that.
    scans: str = ""
    #: A sentence on the settings, for the index page.
    caption: str = ""


def blank_row(**cells: object) -> Row:
    """A row that is empty but for the given cells."""
    return dict.fromkeys((*COLUMNS, "revision")) | cells


def relative_path(path: Path, start: Path) -> str:
    """The way from ``start`` to ``path``; on another drive, the whole path."""
    with suppress(ValueError):
        return Path(os.path.relpath(path, start)).as_posix()
    return str(path)


def read_listing(output: Path) -> Listing:
    """The listing or, as release 0.2.0 kept none, what the cases' records and the table tell."""
    with suppress(OSError, ValueError, TypeError):
        return Listing(**json.loads((output / _LISTING).read_bytes()))
    rows = {record.row["case"]: record.row for record in map(read_record, output.glob(f"{CASES}/*")) if record}
    for line in _lines(output) or ():
        if line.get("status") in ("refused", "failed") and line.get("case"):
            name = line["case"].removeprefix("'")
            rows[name] = blank_row(**{key: line.get(key) for key in ("status", "message", "scan")}, case=name)
            with suppress(KeyError, ValueError):
                rows[name]["psa"] = float(line["psa"].replace(",", "."))
    ordered = [rows[name] for name in sorted(rows)]
    return Listing(ordered, ordered)


def _lines(output: Path) -> list[Line] | None:
    try:
        return read_lines((output / TABLE).read_bytes())
    except FileNotFoundError:
        return []
    except OSError as error:
        raise InputError(f"Cannot read {output / TABLE} ({error.strerror}); close the program that has it.") from error


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_listing(output: Path, listing: Listing) -> None:
    """Keep the listing, and leave the table and the index page as they are."""
    _write(output / _LISTING, json.dumps(vars(listing)).encode())


def publish(output: Path, listing: Listing) -> list[str]:
    """Write the listing, the index page and the table, with all that people have added to that.

    A case that is no longer listed keeps its row, as "missing", if a person has worked on it.

    Returns
    -------
    list of str
        What the user should know of it.
    """
    earlier, lines = read_listing(output), _lines(output)
    additions = find_additions(lines, earlier.written, listing.rows) if lines else Additions()
    listed = {row["case"] for row in listing.rows}
    rows = listing.rows + [
        row | {"status": "missing"}
        for row in {row["case"]: row for row in (*earlier.written, *earlier.rows)}.values()
        if row["case"] not in listed and (additions.cells.get(row["case"]) or row["review"] not in (None, "automatic"))
    ]
    # The table may be open in another program, so it comes last, and until then it holds the earlier rows.
    write_listing(output, replace(listing, rows=rows, written=earlier.written))
    _write(output / INDEX, index_page(rows, listing.caption).encode("utf-8", "backslashreplace"))
    describe_dataset(output, listing.rows)
    notes = []
    if lines is None:
        kept = output / f"edited-{file_digest(output / TABLE)[:8]}-{TABLE}"
        _write(kept, (output / TABLE).read_bytes())
        notes.append(f"{TABLE} no longer had its columns, so it was kept as {kept.name} and written anew.")
    if moved := [name for name in additions.columns if lines and name not in lines[0]]:
        notes.append(f"Cells that were changed by hand in {TABLE} are now in {', '.join(moved)}.")
    _write(output / TABLE, table(rows, additions))
    write_listing(output, replace(listing, rows=rows, written=rows))
    return notes
