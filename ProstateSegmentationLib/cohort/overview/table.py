"""The table of a batch run, which people also write in: what they add is read back before each rewrite."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..inputs.spreadsheet import decoded
from ..store.rows import COLUMNS, Row

#: These tell which case a line is, the surest first. A spreadsheet may turn the name 007 into 7.
_KEYS = ("folder", "scan", "case")
#: A person's text stays in these, as long as ours does not change.
_FREE_TEXT = ("message", "note")

Line = dict[str, str]


def read_lines(data: bytes) -> list[Line] | None:
    """A table's lines by column, however a spreadsheet saved it. None if it has no column that tells the case."""
    text = decoded(data)
    for delimiter in ";\t,":
        try:
            rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))
        except csv.Error:
            continue
        for position, header in enumerate(rows):
            body = rows[position + 1 :]
            # Where the list separator is a semicolon, Excel opens each whole line in the first column.
            if len(header) > 1 and header[0].startswith("case,status,") and header[0].count(",") > len(header):
                header, body = header[0].split(",") + header[1:], [_unpacked(cells, header[0]) for cells in body]
            if len(header) > 1 and set(header) & set(_KEYS):
                names = _distinct(header, max(map(len, body), default=0))
                return [dict(zip(names, cells + [""] * len(names), strict=False)) for cells in body if any(cells)]
    return None


def _unpacked(cells: list[str], header: str) -> list[str]:
    inner = next(csv.reader(cells[:1]), [])
    return inner + [""] * (header.count(",") + 1 - len(inner)) + cells[1:]


def _distinct(header: list[str], width: int) -> list[str]:
    names: list[str] = []
    for number, name in enumerate(header + [""] * (width - len(header)), 1):
        names.append(name if name and name not in names else f"{name or 'column'}_{number}")
    return names


@dataclass
class Additions:
    """What people have put in the table."""

    #: Their columns, in their order.
    columns: list[str] = field(default_factory=list)
    #: By case, their cells in any column.
    cells: dict[str, Line] = field(default_factory=dict)
    #: Lines that are no case's.
    lines: list[Line] = field(default_factory=list)


def find_additions(lines: list[Line], written: Sequence[Row], rows: Sequence[Row]) -> Additions:
    """Compare a table with the rows that were ``written`` to it, and with the ``rows`` that it is to show.

    A person's value in one of our columns, which programs rely on, moves to a column such as ``edited_volume_ml``.
    """
    before, after = ({row["case"]: row for row in some} for some in (written, rows))
    owners: dict[tuple[str, str], set[str]] = {}
    for row in (*written, *rows):
        for column in _KEYS:
            owners.setdefault(_key(column, cell(row[column])), set()).add(row["case"])
    found = Additions([name for name in (lines[0] if lines else ()) if name not in COLUMNS])
    for line in lines:
        fits = (owners.get(_key(column, line[column]), ()) for column in _KEYS if line.get(column))
        case = next((next(iter(cases)) for cases in fits if len(cases) == 1), None)
        if case is None or case in found.cells:
            found.lines.append(line)
            continue
        old, new = before.get(case, {}), after.get(case, {})
        cells = found.cells[case] = {name: text for name, text in line.items() if text and name not in COLUMNS}
        for name in (name for name in COLUMNS if name not in _KEYS):
            text = line.get(name, "")
            if not text or _shows(text, old.get(name), name) or _shows(text, new.get(name), name):
                continue
            if name in _FREE_TEXT and old.get(name) == new.get(name):
                cells[name] = text
                continue
            moved = f"edited_{name}"
            cells[moved] = " | ".join(dict.fromkeys(filter(None, (cells.get(moved), text))))
            if moved not in found.columns:
                found.columns.append(moved)
    return found


def _key(column: str, text: str) -> tuple[str, str]:
    """A folder is known by the hash at its end, which survives any encoding."""
    return column, text[-10:] if column == "folder" else text.lstrip("'")


def _shows(text: str, value: Any, column: str) -> bool:
    """Whether a cell is our value as a spreadsheet may save it: rounded, with local marks, or in a local encoding."""
    ours = cell(value)
    if text == ours:
        return True
    if isinstance(value, int | float):
        number = re.fullmatch(r"-?\d+(?:[.,](\d+))?(e[+-]?\d+)?", text.strip().lower())
        if number:
            difference, decimals = abs(float(number[0].replace(",", ".")) - value), len(number[1] or "")
            # People type short numbers, and they correct a PSA in its last digit.
            may_be_rounded = column != "psa" and (decimals > 1 or len(re.sub(r"\D", "", text).lstrip("0")) > 2)
            if difference == 0 or (may_be_rounded and difference <= 0.51 * 10**-decimals):
                return True
        return re.sub(r"\D", "", text).strip("0") == re.sub(r"\D", "", ours).strip("0") and len(ours) > 4
    if re.fullmatch(r"\d{4}-\d\d-\d\d", ours):
        one, other = (sorted(int(part) % 100 for part in re.findall(r"\d+", date)[:3]) for date in (text, ours))
        return one == other
    # A letter that the encoding lacks becomes a question mark.
    return len(text.lstrip("'")) == len(ours.lstrip("'")) and all(
        theirs == own or not own.isascii() for theirs, own in zip(text[::-1], ours[::-1], strict=False)
    )


def cell(value: Any) -> str:
    """A value as the text of a cell."""
    if isinstance(value, float):
        return f"{value:.6g}"
    # A spreadsheet would run such text as a formula.
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value
    return "" if value is None else str(value)


def table(rows: Iterable[Row], additions: Additions) -> bytes:
    """The file's content. A person's cells go back as they were."""
    text = io.StringIO()
    writer = csv.DictWriter(text, [*COLUMNS, *additions.columns])
    writer.writeheader()
    for row in rows:
        writer.writerow({name: cell(row[name]) for name in COLUMNS} | additions.cells.get(row["case"], {}))
    writer.writerows(additions.lines)
    return spreadsheet_bytes(text.getvalue())


def spreadsheet_bytes(text: str) -> bytes:
    """UTF-8 with a byte-order mark, which Excel needs to read other scripts."""
    return text.encode("utf-8-sig", "backslashreplace")
