"""The names of a batch folder's files, and its index page."""

from collections import Counter
from collections.abc import Sequence
from html import escape
from statistics import fmean
from urllib.parse import quote

from ..structures import RESEARCH_NOTICE
from .table import Row

TABLE, INDEX = "results.csv", "index.html"
GLAND, ZONES, THUMBNAIL, REPORT = "gland.nii.gz", "zones.nii.gz", "thumbnail.png", "report.html"
JSON_REPORT, SCENE = "report.json", "scene.mrb"
#: The automatic outline, whatever becomes of the masks: its zones, or else its gland.
AUTOMATIC = "automatic.nii.gz"
#: Begins the name of a further region's mask.
REGION = "region-"

#: In the order in which they want a look.
_GROUPS = {
    "doubtful": "Doubtful",
    "flagged": "Flagged",
    "failed": "Failed",
    "refused": "Refused",
    "pending": "Not done yet",
    "automatic": "Not checked",
    "corrected": "Corrected, not approved",
    "approved": "Approved",
    "missing": "Scan not found",
}
_STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; margin: 1.5rem; color: #1c2126; background: #fff }
main { display: grid; grid-template-columns: repeat(auto-fill, minmax(230px, 1fr)); gap: 1rem }
article { border: 1px solid #c8ced4; border-top: 6px solid var(--tone); border-radius: 4px; padding: .6rem;
  break-inside: avoid; overflow-wrap: anywhere }
article { --tone: #5b6772 } .approved { --tone: #1d6b3a } .doubtful, .flagged { --tone: #b35900 }
.failed, .refused { --tone: #b3202c }
strong { color: var(--tone) } h2 { font-size: 1rem; margin: 0 } p { margin: .3rem 0 }
img { display: block; width: 100%; aspect-ratio: 1; object-fit: contain; background: #000 }
header { margin-bottom: 1rem }
"""


def _group(row: Row) -> str:
    if row["status"] != "ok":
        return str(row["status"])
    return "flagged" if row["flags"] and row["review"] != "approved" else row["review"] or "automatic"


def in_review_order(rows: Sequence[Row]) -> list[Row]:
    """Approved cases last. Before them the doubtful ones first, and among equals the least certain."""
    groups = list(_GROUPS)
    return sorted(
        rows, key=lambda row: (row["review"] == "approved", groups.index(_group(row)), row["estimated_dice"] or 0)
    )


def _figures(row: Row) -> list[str]:
    lines = []
    if row["volume_ml"] is not None:
        bound = "at least " * ("cut_off" in (row["flags"] or "").split())
        limits = " ({volume_low_ml:.0f} to {volume_high_ml:.0f})" if row["volume_low_ml"] else ""
        lines.append(f"Volume {bound}{{volume_ml:.1f}} mL{limits}")
    if row["review"] != "automatic" and row["automatic_volume_ml"] not in (None, row["volume_ml"]):
        lines.append("Automatic volume {automatic_volume_ml:.1f} mL")
    if row["psa_density"] is not None:
        limits = " ({psa_density_low:.3f} to {psa_density_high:.3f})" if row["psa_density_low"] else ""
        lines.append("PSA density {psa_density:.3f}" + limits)
    if row["dice"] is not None:
        lines.append("Dice with reference {dice:.3f}")
    return [line.format_map(row) for line in lines]


def _card(row: Row) -> str:
    state = _GROUPS[_group(row)]
    if row["review"] in ("corrected", "approved") and _group(row) != row["review"]:
        state += f"; {row['review']}"
    parts = [f"<h2>{escape(row['case'])}</h2>", f"<p><strong>{state}</strong></p>"]
    if row["folder"]:
        folder = quote(row["folder"])
        image = f'<img src="{folder}/{THUMBNAIL}" loading="lazy" alt="Open the report">'
        parts.append(f'<a href="{folder}/{REPORT}">{image}</a>')
    figures = "<br>".join(_figures(row))
    parts += [f"<p>{text}</p>" for text in (figures, escape(row["message"] or "")) if text]
    return f'<article class="{_group(row)}">{"".join(parts)}</article>'


def index_page(rows: Sequence[Row], settings: str) -> str:
    """A card for each case, under a sentence on the run's ``settings``."""
    counts = Counter(map(_group, rows))
    totals = [f"Cases: {len(rows)}.", *(f"{text}: {counts[key]}." for key, text in _GROUPS.items() if counts[key])]
    if scores := [row["dice"] for row in rows if row["dice"] is not None]:
        totals.append(f"Mean Dice of the {len(scores)} scored against a reference: {fmean(scores):.3f}.")
    cards = "\n".join(map(_card, in_review_order(rows)))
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
