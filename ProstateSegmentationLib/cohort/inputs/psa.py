"""Reading a list of PSA values as spreadsheets save it."""

import csv
import io
import re
from dataclasses import dataclass, field
from pathlib import Path

from ..._shared.files import PathLike
from ...errors import InputError
from ...result.psa import check_psa
from .spreadsheet import decoded

_LARGEST_BYTES = 20 * 10**6
_UNIT = r"(?:ng\W?(?:per)?\W?ml|(?:[uµμ]|mc)g\W?l)"
_PLAIN_HEADING = re.compile(rf"(?:(?:total|serum)\W*|t)?psa\W*(?:value|level|total)?\W*{_UNIT}?\W*")
#: Words that say when or how the PSA was taken. Any other, such as "free" or "density", makes it another quantity.
_QUALIFIER = (
    r"(?:total|serum|value|level|result|pre|before|at|in|biopsy|bx|op|operative|treatment|mri?|scan|diagnosis"
    rf"|initial|baseline|presenting|referral|current|last|latest|wert|{_UNIT}|\W)"
)
_QUALIFIED_HEADING = re.compile(rf"{_QUALIFIER}*[it]?psa{_QUALIFIER}*")
#: Headings of the case's column in order of preference, with what each says that it holds.
_CASE_HEADINGS = {
    r"(case|scan|file|folder)\W*(id|name|number|no)?": "case",
    r"study\W*(id|name|number|no)?": "",
    r"id\W*(name|number|no)?": "",
    r"(patient|pat|pt)\W*id|mrn": "patient id",
    r"(patient|subject)\W*(id|name|number|no)?": "",
    r"name": "",
}
#: Headings of the date's column, in order of preference.
_DATE_HEADINGS = (
    r"(psa|sample|blood|lab|test|collection)\W*dat(e|um)|dat(e|um)\W*(of\W*)?(psa|sample|test|collection)",
    r"dat(e|um)",
    r"(study|scan|mri?|exam|visit)\W*dat(e|um)|dat(e|um)\W*(of\W*)?(study|scan|mri?|exam|visit)",
)
_NUMERIC_HEADING = re.compile(r"\b(age|pi\W?rads|isup|gleason|grade|volume|cores|years?|id|case|patient)\b")
_MISSING = {"", "-", "\u2013", "\u2014", "?", "na", "n/a", "#n/a", "nan", "none", "null", "unknown", "missing"}
_NUMBER = re.compile(rf"(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?\s*{_UNIT}?")
_LIMIT = re.compile(rf"(?:[<>]=?|[≤≥])\s*{_NUMBER.pattern}")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(?!\d)")
#: A thousands mark for certain: a space, an apostrophe, or the opposite of the decimal mark that follows.
_THOUSANDS = re.compile(r"(?<=\d)(?:[\s'](?=\d{3}\b)|,(?=\d{3}\.\d)|\.(?=\d{3},\d))")

Rows = list[tuple[int, list[str]]]


@dataclass(frozen=True)
class PsaList:
    """The entries of a list."""

    #: In ng/mL. None where the list gives no value, or only a limit such as "<0.1", or if it gives several.
    values: dict[str, float | None]
    #: "case" or "patient id", if the heading says which the keys are.
    keyed_by: str = ""
    #: If the list has dates: each key's values, by the text of their date.
    dated: dict[str, dict[str, float | None]] = field(default_factory=dict)

    @property
    def stated(self) -> list[str]:
        """The keys that have any value."""
        given = {key for key, values in self.dated.items() if set(values.values()) != {None}}
        return [key for key, value in self.values.items() if value is not None or key in given]


@dataclass(frozen=True)
class _Columns:
    headings: list[str]
    case: int
    psa: int
    keyed_by: str = ""
    date: int | None = None


def _rows(text: str, delimiter: str) -> Rows:
    """The rows that hold anything, each with the number of its first line."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    rows, line = [], 1
    for cells in reader:
        rows.append((line, [cell.strip() for cell in cells]))
        line = reader.line_num + 1
    return [(line, cells) for line, cells in rows if any(cells)]


def _columns(cells: list[str], path: PathLike) -> _Columns | None:
    """The columns, if this row is the header."""
    headings = [cell.lower().replace("_", " ") for cell in cells]
    values = [index for index, heading in enumerate(headings) if _PLAIN_HEADING.fullmatch(heading)]
    values = values or [index for index, heading in enumerate(headings) if _QUALIFIED_HEADING.fullmatch(heading)]
    others = [index for index, heading in enumerate(headings) if heading and index not in values]
    if not values or not others:
        return None
    if len(values) > 1:
        raise InputError(f"The PSA list {path} has several PSA columns; keep only one.")
    dates = (index for form in _DATE_HEADINGS for index in others if re.fullmatch(rf"(?:{form})\W*", headings[index]))
    date = next(dates, None)
    others = [index for index in others if index != date] or others
    for pattern, keyed_by in _CASE_HEADINGS.items():
        for index in others:
            if re.fullmatch(rf"(?:{pattern})\W*", headings[index]):
                return _Columns(headings, index, values[0], keyed_by, date)
    if len(others) > 1:
        raise InputError(f"The PSA list {path} does not say which column names the case; head that column 'case'.")
    return _Columns(headings, others[0], values[0], date=date)


def _table(text: str, path: PathLike) -> tuple[Rows, _Columns, str]:
    """The rows of data, their columns, and the delimiter."""
    readings = {delimiter: _rows(text, delimiter) for delimiter in ";\t,"}
    for delimiter, rows in readings.items():
        for position, (_, cells) in enumerate(rows):
            if columns := _columns(cells, path):
                return [row for row in rows[position + 1 :] if row[1] != cells], columns, delimiter
    for delimiter, rows in readings.items():
        if rows and len(first := rows[0][1]) == 2 and _NUMBER.fullmatch(first[1].lower()):
            return rows, _Columns(["", ""], 0, 1), delimiter
    raise InputError(f"The PSA list {path} has no columns 'case' and 'psa' (in ng/mL); save it so, as CSV.")


def _check_quotes(cells: list[str], columns: _Columns, delimiter: str) -> None:
    """A quote that is not closed takes the following rows into its cell."""
    for line in (line for cell in cells for line in cell.split("\n")[1:]):
        inner = line.split(delimiter)
        if len(inner) > max(columns.case, columns.psa) and _NUMBER.fullmatch(inner[columns.psa].strip(' "').lower()):
            raise InputError("a quote is not closed, and hides the rows after it; close or remove it.")


def _may_hold_decimals(rows: Rows, columns: _Columns) -> bool:
    """Whether the column after the PSA is not known to hold numbers of its own."""
    after = columns.psa + 1
    if after in (columns.case, len(columns.headings)) or _NUMERIC_HEADING.search(columns.headings[after]):
        return False
    return not any(cells[after].isdigit() and not cells[columns.psa].isdigit() for _, cells in rows)


def _value(cell: str, decimal_marks: set[str]) -> float:
    number = _NUMBER.fullmatch(_THOUSANDS.sub("", cell.lower()))
    if not number:
        raise InputError(f"{cell!r} is not a PSA in ng/mL; write a plain number or leave the cell empty.")
    if (grouped := _MAYBE_THOUSANDS.match(number[1])) and decimal_marks != {grouped[1]}:
        raise InputError(f"{cell!r} may have a decimal mark or a thousands mark; write it with at most two decimals.")
    value = float(number[1].replace(",", ".") + (number[2] or ""))
    check_psa(value)
    return value


def read_psa_list(path: PathLike) -> PsaList:
    """Read a CSV file of cases and their PSA in ng/mL.

    Raises
    ------
    InputError
        With the line, if anything in it could be misread.
    """
    try:
        if Path(path).stat().st_size > _LARGEST_BYTES:
            raise InputError(f"The PSA list {path} is over 20 MB; keep only its case and PSA columns.")
        rows, columns, delimiter = _table(decoded(Path(path).read_bytes()), path)
    except (OSError, csv.Error) as error:
        raise InputError(f"Cannot read the PSA list {path}; give a CSV file whose quotes are all closed.") from error
    width = len(columns.headings)
    rows = [(line, cells + [""] * (width - len(cells))) for line, cells in rows]
    plain = "".join(cells[columns.psa] for _, cells in rows if not _MAYBE_THOUSANDS.match(cells[columns.psa]))
    decimal_marks = set(plain) & set(".,") or ({"."} if delimiter == "," else set())
    splits_numbers = delimiter == "," and _may_hold_decimals(rows, columns)

    # By case and date.
    values: dict[str, dict[str, float | None]] = {}
    empty = []
    for line, cells in rows:
        case, cell = cells[columns.case], cells[columns.psa]
        try:
            _check_quotes(cells, columns, delimiter)
            if any(cells[width:]):
                raise InputError("there are more cells than columns; put a number with a decimal comma in quotes.")
            if splits_numbers and cell.isdigit() and re.fullmatch(r"\d{1,3}", cells[columns.psa + 1]):
                number = f"{cell},{cells[columns.psa + 1]}"
                raise InputError(f"{number} may be one number or two; write the PSA with a decimal point.")
            if cell.lower() in _MISSING:
                empty.append(case)
                continue
            if not case:
                raise InputError("the case has no name; fill it in.")
            value = None if _LIMIT.fullmatch(cell.lower()) else _value(cell, decimal_marks)
            date = "" if columns.date is None else cells[columns.date]
            if values.setdefault(case, {}).setdefault(date, value) != value:
                raise InputError(f"{case!r} has a second, different PSA; keep one, or give each its own date.")
        except InputError as error:
            raise InputError(f"Line {line} of the PSA list {path}: {error}") from error
    if not values and not any(empty):
        raise InputError(f"The PSA list {path} holds no values; fill in its PSA column.")
    single = {case: next(iter(some.values())) for case, some in values.items() if len(set(some.values())) == 1}
    keys = dict.fromkeys([*filter(None, empty), *values])
    return PsaList(keys | single, columns.keyed_by, {} if columns.date is None else values)
