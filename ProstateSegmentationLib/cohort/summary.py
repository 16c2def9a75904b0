"""The table and the index page of a batch run."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from html import escape
from pathlib import Path
from statistics import fmean
from typing import Any
from urllib.parse import quote

from .._shared.files import replacing
from ..structures import RESEARCH_NOTICE

TABLE, INDEX = "results.csv", "index.html"
GLAND, ZONES, THUMBNAIL, REPORT = "gland.nii.gz", "zones.nii.gz", "thumbnail.png", "report.html"

# fmt: off
COLUMNS = (
    "case", "status", "volume_ml", "peripheral_ml", "transition_ml", "width_mm", "height_mm", "length_mm",
    "ellipsoid_ml", "psa", "psa_density", "estimated_dice", "flags", "dice", "hausdorff_mm", "hausdorff95_mm",
    "average_surface_mm", "reference_volume_ml", "message", "note", "scan", "folder",
)
# fmt: on

#: One case's value, or None, for each of `COLUMNS`.
Row = dict[str, Any]

#: In the order of the index page.
_GROUPS = {
    "doubtful": "Doubtful",
    "flagged": "Flagged",
    "failed": "Failed",
    "refused": "Refused",
    "ok": "No doubt raised",
}
_FIGURES = {
    "volume_ml": "Volume {:.1f} mL",
    "psa_density": "PSA density {:.3f}",
    "estimated_dice": "Estimated Dice {:.2f}",
    "dice": "Dice with reference {:.3f}",
}
_STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; margin: 1.5rem; color: #1c2126; background: #fff }
main { display: grid; grid-template-columns: repeat(auto-fill, minmax(230px, 1fr)); gap: 1rem }
article { border: 1px solid #c8ced4; border-top: 6px solid var(--tone); border-radius: 4px; padding: .6rem;
  break-inside: avoid; overflow-wrap: anywhere }
.ok { --tone: #5b6772 } .doubtful, .flagged { --tone: #b35900 } .failed, .refused { --tone: #b3202c }
strong { color: var(--tone) } h2 { font-size: 1rem; margin: 0 } p { margin: .3rem 0 }
img { display: block; width: 100%; aspect-ratio: 1; object-fit: contain; background: #000 }
header { margin-bottom: 1rem }
"""


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.6g}"
    # A spreadsheet would run such text as a formula.
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value
    return value


def _table(rows: Sequence[Row]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([COLUMNS, *([_cell(row[column]) for column in COLUMNS] for row in rows)])
    return text.getvalue()


def _group(row: Row) -> str:
    """A good outline can still bear a flag, as when the scan cuts the gland off."""
    return "flagged" if row["status"] == "ok" and row["flags"] else str(row["status"])


def _card(row: Row) -> str:
    parts = [f"<h2>{escape(row['case'])}</h2>", f"<p><strong>{_GROUPS[_group(row)]}</strong></p>"]
    if row["folder"]:
        folder = quote(row["folder"])
        image = f'<img src="{folder}/{THUMBNAIL}" loading="lazy" alt="Open the report">'
        parts.append(f'<a href="{folder}/{REPORT}">{image}</a>')
    figures = "<br>".join(form.format(row[key]) for key, form in _FIGURES.items() if row[key] is not None)
    parts += [f"<p>{text}</p>" for text in (figures, escape(row["message"] or "")) if text]
    return f'<article class="{_group(row)}">{"".join(parts)}</article>'


def _page(rows: Sequence[Row], settings: str) -> str:
    counts = Counter(map(_group, rows))
    totals = [f"Cases: {len(rows)}.", *(f"{text}: {counts[key]}." for key, text in _GROUPS.items() if counts[key])]
    if scores := [row["dice"] for row in rows if row["dice"] is not None]:
        totals.append(f"Mean Dice of the {len(scores)} scored against a reference: {fmean(scores):.3f}.")
    ordered = sorted(rows, key=lambda row: (list(_GROUPS).index(_group(row)), row["estimated_dice"] or 0))
    cards = "\n".join(map(_card, ordered))
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Prostate outlines</title><style>{_STYLE}</style></head>
<body><header><h1>Prostate outlines</h1>
<p>{" ".join(totals)} <a href="{TABLE}">Table of all figures</a></p>
<p>The cases most worth a look come first. A picture opens its report.</p>
<p>{escape(settings)} {RESEARCH_NOTICE}</p></header>
<main>
{cards}
</main></body></html>
"""


def write_summary(output: Path, rows: Sequence[Row], settings: str) -> None:
    """Write the table in the order given, and the page with doubtful cases first."""
    # Excel needs the byte-order mark to read other scripts.
    for name, text, encoding in ((INDEX, _page(rows, settings), "utf-8"), (TABLE, _table(rows), "utf-8-sig")):
        with replacing(output / name) as scratch:
            scratch.write_bytes(text.encode(encoding, "backslashreplace"))
