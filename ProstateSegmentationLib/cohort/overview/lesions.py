"""The table of a cohort's lesions."""

import csv
import io
from collections.abc import Iterable
from typing import Any

from ..store.rows import Row
from .table import cell, spreadsheet_bytes

# fmt: off
LESION_COLUMNS = (
    "case", "name", "category", "volume_ml", "diameter_mm", "slice", "other_plane", "other_plane_diameter_mm", "zone",
    "side", "level", "region", "outside_share", "pieces", "adc_mean", "adc_share", "comment", "review", "study_date",
)
# fmt: on


def lesion_table(rows: Iterable[Row]) -> bytes:
    """The file's content: a line for each lesion of these cases."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(LESION_COLUMNS)
    for row in rows:
        for lesion in row["lesions"] or ():
            cells = _cells(lesion) | {key: row[key] for key in ("case", "review", "study_date")}
            writer.writerow([cell(cells.get(column)) for column in LESION_COLUMNS])
    return spreadsheet_bytes(text.getvalue())


def _cells(lesion: dict[str, Any]) -> dict[str, Any]:
    """Its entry in the JSON report, with the side, level and region of the sector that holds most of it."""
    other_plane, sector = lesion["other_plane"] or {}, lesion["sectors"][0] if lesion["sectors"] else {}
    plane = {"other_plane": other_plane.get("plane"), "other_plane_diameter_mm": other_plane.get("diameter_mm")}
    return sector | lesion | plane
