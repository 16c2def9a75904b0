"""Reading a spreadsheet's column of dates."""

import re
from collections.abc import Sequence
from datetime import date

from ...errors import InputError

_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.]|(?=\d{4}))(\d\d?)[-/.]?(\d\d?)(?:[T ].*)?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?: .*)?")


def read_dates(cells: Sequence[str]) -> dict[str, date]:
    """The date in each of some cells.

    The year comes first or last. With slashes or dashes, the column itself must show whether the day or the month
    leads, by a number over 12.

    Raises
    ------
    InputError
        If a cell is no date, or could be two.
    """
    last = {cell: found for cell in cells if not _YEAR_FIRST.fullmatch(cell) and (found := _YEAR_LAST.fullmatch(cell))}
    day_leads = any(int(found[1]) > 12 or found[2] == "." for found in last.values())
    month_leads = any(int(found[3]) > 12 for found in last.values())
    dates = {}
    for cell in cells:
        if found := last.get(cell):
            if day_leads == month_leads and found[1].lstrip("0") != found[3].lstrip("0"):
                raise InputError(f"the date {cell!r} may begin with the day or the month; write it as 2020-01-31.")
            day, month = (found[1], found[3]) if day_leads else (found[3], found[1])
            numbers: Sequence[str] = found[4] if len(found[4]) == 4 else f"20{found[4]}", month, day
        else:
            numbers = found.groups() if (found := _YEAR_FIRST.fullmatch(cell)) else ()
        try:
            dates[cell] = date(*map(int, numbers))
        except (TypeError, ValueError) as error:
            raise InputError(f"{cell!r} is not a date; write it as 2020-01-31.") from error
    return dates
