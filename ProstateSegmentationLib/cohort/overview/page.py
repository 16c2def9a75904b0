"""The index page of a batch folder."""

from collections import Counter
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any
from urllib.parse import quote

from ...structures import RESEARCH_NOTICE
from ..layout import LESION_TABLE, REPORT, TABLE, THUMBNAIL
from ..store.rows import Row, has_result
from .figures import figures_section
from .order import GROUPS, group_of, in_review_order

_STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; margin: 1.5rem; color: #1c2126; background: #fff }
main { display: grid; grid-template-columns: repeat(auto-fill, minmax(230px, 1fr)); gap: 1rem }
article { border: 1px solid #c8ced4; border-top: 6px solid var(--tone); border-radius: 4px; padding: .6rem;
  break-inside: avoid; overflow-wrap: anywhere }
article { --tone: #5b6772 } .approved { --tone: #1d6b3a } .doubtful, .flagged { --tone: #b35900 }
.failed, .refused { --tone: #b3202c }
strong { color: var(--tone) } h2 { font-size: 1rem; margin: 0 } p { margin: .3rem 0 }
img { display: block; width: 100%; aspect-ratio: 1; object-fit: contain; background: #000 }
header, section { margin-bottom: 1rem } svg { max-width: 100%; margin: .8rem 1rem 0 0 }
table { border-collapse: collapse; margin: 1rem 0 .4rem } caption { text-align: left; font-weight: bold }
th, td { text-align: left; padding: .2rem 1.2rem .2rem 0; border-bottom: 1px solid #c8ced4 }
th { font-weight: 500 } small { color: #5b6772 }
"""


def index_page(
    rows: Sequence[Row], summary: dict[str, Any], header: Sequence[str], notes: Mapping[str, Sequence[str]]
) -> str:
    """A cohort's figures, and a card for each case.

    Parameters
    ----------
    rows
        Those of the table.
    summary
        From `summarise`.
    header, notes
        Sentences for the top of the page, and for the cards by the case's name.
    """
    counts = Counter(map(group_of, rows))
    totals = [f"Cases: {len(rows)}.", *(f"{text}: {counts[key]}." for key, text in GROUPS.items() if counts[key])]
    links = [f'<a href="{TABLE}">Table of all figures</a>']
    if any(row["lesions"] for row in rows):
        links.append(f'<a href="{LESION_TABLE}">Table of the lesions</a>')
    sentences = "".join(f"<p>{escape(text)}</p>" for text in (*header, RESEARCH_NOTICE) if text)
    cards = "\n".join(_card(row, notes.get(row["case"], ())) for row in in_review_order(rows))
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Prostate outlines</title><style>{_STYLE}</style></head>
<body><header><h1>Prostate outlines</h1>
<p>{" ".join(totals)} {" &middot; ".join(links)}</p>
{sentences}</header>
{figures_section(list(filter(has_result, rows)), summary)}
<p>The cases most worth a look come first. A picture opens its report.</p>
<main>
{cards}
</main></body></html>
"""


def _card(row: Row, notes: Sequence[str]) -> str:
    group = group_of(row)
    state = GROUPS[group]
    if row["review"] in ("corrected", "approved") and group != row["review"]:
        state += f"; {row['review']}"
    if row["reader_name"]:
        state += f" by {row['reader_name']}"
    parts = [f"<h2>{escape(row['case'])}</h2>", f"<p><strong>{escape(state)}</strong></p>"]
    if row["folder"]:
        folder = quote(row["folder"])
        image = f'<img src="{folder}/{THUMBNAIL}" loading="lazy" alt="Open the report">'
        parts.append(f'<a href="{folder}/{REPORT}">{image}</a>')
    paragraphs = (_case_figures(row), [row["message"] or ""], notes)
    parts += [f"<p>{'<br>'.join(map(escape, lines))}</p>" for lines in paragraphs if any(lines)]
    return f'<article class="{group}">{"".join(parts)}</article>'


def _case_figures(row: Row) -> list[str]:
    lines = []
    if row["volume_ml"] is not None:
        bound = "at least " if "cut_off" in (row["flags"] or "").split() else ""
        limits = " ({volume_low_ml:.0f} to {volume_high_ml:.0f})" if row["volume_low_ml"] else ""
        lines.append(f"Volume {bound}{{volume_ml:.1f}} mL{limits}")
    if row["review"] != "automatic" and row["automatic_volume_ml"] not in (None, row["volume_ml"]):
        lines.append("Automatic volume {automatic_volume_ml:.1f} mL")
    if row["volume_change_percent"] is not None:
        lines.append("{volume_change_percent:+.0f}% since " + ("{prior}" if row["prior"] else "the prior"))
    if row["psa_density"] is not None:
        limits = " ({psa_density_low:.3f} to {psa_density_high:.3f})" if row["psa_density_low"] else ""
        lines.append("PSA density {psa_density:.3f}" + limits)
    if row["lesion_count"]:
        lines.append("Lesions: {lesion_count}")
    if row["dice"] is not None:
        automatic = "" if row["automatic_dice"] in (None, row["dice"]) else " (automatic {automatic_dice:.3f})"
        lines.append("Dice with reference {dice:.3f}" + automatic)
    return [line.format_map(row) for line in lines]
