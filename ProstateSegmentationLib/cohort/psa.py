"""Reading a list of PSA values as spreadsheets save it."""

import csv
import io
import re
from pathlib import Path

from .._shared.files import PathLike
from ..errors import InputError
from ..results.measurements import check_psa

_LARGEST_BYTES = 20 * 10**6
_UNIT = r"(?:ng\W?(?:per)?\W?ml|(?:[uµμ\ufffd]|mc)g\W?l)"
_PSA_HEADING = re.compile(rf"(?:(?:total|serum)\W*|t)?psa\W*(?:value|level|total)?\W*{_UNIT}?\W*")
#: In order of preference.
_CASE_HEADINGS = ("case", "scan", "file", "folder", "study", "id", "patient", "subject", "name")
_MISSING = {"", "-", "\u2013", "\u2014", "?", "na", "n/a", "#n/a", "nan", "none", "null", "unknown", "missing"}
_NUMBER = re.compile(rf"(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?\s*{_UNIT}?")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(?!\d)")
#: A thousands mark for certain: a space, an apostrophe, or the opposite of the decimal mark that follows.
_THOUSANDS = re.compile(r"(?<=\d)(?:[\s'](?=\d{3}\b)|,(?=\d{3}\.\d)|\.(?=\d{3},\d))")

Rows = list[tuple[int, list[str]]]


def _rows(text: str, delimiter: str) -> Rows:
    """The rows that hold anything, each with its line number."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    return [(line, cells) for line, cells in rows if any(cells)]


def _columns(cells: list[str], path: PathLike) -> tuple[int, int] | None:
    """The columns of the case and its PSA, if this row is the header."""
    headings = {index: cell.lower().replace("_", " ") for index, cell in enumerate(cells) if cell}
    values = [index for index, heading in headings.items() if _PSA_HEADING.fullmatch(heading)]
    others = [index for index in headings if index not in values]
    if not values or not others:
        return None
    if len(values) > 1:
        raise InputError(f"The PSA list {path} has several PSA columns; keep only one.")
    for word in _CASE_HEADINGS:
        for index in others:
            if re.fullmatch(rf"{word}\W*(id|name|number|no)?\W*", headings[index]):
                return index, values[0]
    if len(others) > 1:
        raise InputError(f"The PSA list {path} does not say which column names the case; head that column 'case'.")
    return others[0], values[0]


def _table(text: str, path: PathLike) -> tuple[Rows, tuple[int, int], int, str]:
    """The rows of data, their two columns, the width that they may have, and the delimiter."""
    readings = {delimiter: _rows(text, delimiter) for delimiter in ";\t,"}
    for delimiter, rows in readings.items():
        for position, (_, cells) in enumerate(rows):
            if columns := _columns(cells, path):
                return [row for row in rows[position + 1 :] if row[1] != cells], columns, len(cells), delimiter
    for delimiter, rows in readings.items():
        if rows and len(first := rows[0][1]) == 2 and _NUMBER.fullmatch(first[1].lower()):
            return rows, (0, 1), 2, delimiter
    raise InputError(f"The PSA list {path} has no columns 'case' and 'psa' (in ng/mL); save it so, as CSV UTF-8.")


def _value(cell: str, decimal_marks: set[str]) -> float:
    number = _NUMBER.fullmatch(_THOUSANDS.sub("", cell.lower()))
    if not number:
        raise InputError(f"{cell!r} is not a PSA in ng/mL; write a plain number or leave the cell empty.")
    if (grouped := _MAYBE_THOUSANDS.match(number[1])) and decimal_marks != {grouped[1]}:
        raise InputError(f"{cell!r} may have a decimal mark or a thousands mark; write it with at most two decimals.")
    value = float(number[1].replace(",", ".") + (number[2] or ""))
    check_psa(value)
    return value


def read_psa_list(path: PathLike) -> dict[str, float]:
    """PSA in ng/mL by case name, from a CSV file. Cases with an empty value are left out."""
    try:
        if Path(path).stat().st_size > _LARGEST_BYTES:
            raise InputError(f"The PSA list {path} is over 20 MB; keep only its case and PSA columns.")
        text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
        rows, (case_column, psa_column), width, delimiter = _table(text, path)
    except (OSError, csv.Error) as error:
        raise InputError(f"Cannot read the PSA list {path}; give the path of a CSV file.") from error
    rows = [(line, cells + [""] * (width - len(cells))) for line, cells in rows]
    plain = "".join(cells[psa_column] for _, cells in rows if not _MAYBE_THOUSANDS.match(cells[psa_column]))
    decimal_marks = set(plain) & set(".,") or ({"."} if delimiter == "," else set())

    values: dict[str, float] = {}
    for line, cells in rows:
        case, cell = cells[case_column], cells[psa_column]
        try:
            if any(cells[width:]):
                raise InputError("there are more cells than columns; put a number with a decimal comma in quotes.")
            if cell.lower() in _MISSING:
                continue
            if not case or "\ufffd" in case:
                raise InputError("the case has no readable name; fill it in, and save the list as CSV UTF-8.")
            value = _value(cell, decimal_marks)
            if values.setdefault(case, value) != value:
                raise InputError(f"{case!r} has a second, different PSA; keep one.")
        except InputError as error:
            raise InputError(f"Line {line} of the PSA list {path}: {error}") from error
    if not values:
        raise InputError(f"The PSA list {path} holds no values; fill in its PSA column.")
    return values
