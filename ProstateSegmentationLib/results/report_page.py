"""The report as one printable HTML page that needs no other file, no script and no network."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape
from typing import Any

from PIL import Image

from ..parameters import DECLARATIONS
from ..structures import PRODUCT, RESEARCH_NOTICE, ZONE_NOTICE
from .measurements import ELLIPSOID_FACTOR
from .overlay import Slices, encoded
from .report import summary
from .result import Result

_STYLE = """
@page { margin: 13mm }
html { font: 15px/1.4 system-ui, sans-serif; color: #1b1f24; background: white; print-color-adjust: exact }
body { max-width: 62rem; margin: 1.5rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem; margin: 0 }
h2 { font-size: 1.1rem; margin: 1.2rem 0 .5rem; border-bottom: 1px solid #c9ced6; break-after: avoid }
p, ul { margin: .3rem 0 }
section { break-inside: avoid }
.note, figcaption { color: #525a66; font-size: .87rem }
.verdict { margin-top: .8rem; padding: .5rem .9rem; border: 1px solid #8b94a1; border-left-width: 8px }
.verdict strong { font-size: 1.15rem }
.flagged { border-color: #a86500; background: #fff5df }
.doubtful { border: 3px solid #b3261e; border-left-width: 12px; background: #fdecea }
.doubtful strong { color: #8f1d17; font-size: 1.4rem }
.row { display: grid; gap: .5rem; grid-template-columns: repeat(var(--columns), minmax(0, 1fr)) }
.tables { --columns: 2; gap: 0 2.5rem; align-items: start }
.three { --columns: 3 } .four { --columns: 4 }
figure { margin: 0 } img { width: 100%; display: block }
table { border-collapse: collapse; width: 100% }
th, td { padding: .15rem 0; border-bottom: 1px solid #e6e9ed; vertical-align: baseline }
th { text-align: left; font-weight: normal; padding-right: 1rem; white-space: nowrap }
.sizes td { text-align: right; font-weight: 600; white-space: nowrap; font-variant-numeric: tabular-nums }
.sizes tr:first-child { font-size: 1.2rem }
.key { display: inline-block; width: 1.4em; height: .45em; margin-right: .35em; border: 1px solid #525a66 }
@media screen and (max-width: 40rem) { .tables { --columns: 1 } .three, .four { --columns: 2 } }
@media print { html { font-size: 9.5pt } body { margin: 0; padding: 0; max-width: none } }
"""


def page(result: Result, psa: float | None = None, case: str = "") -> str:
    facts, slices = summary(result, psa, case), Slices(result)
    title = escape("Prostate MR outline" + (f": {case}" if case else ""))
    keys = " &nbsp; ".join(
        f'<span class="key" style="background: rgb{structure.rgb}"></span>{structure.name}'
        for structure in reversed(slices.masks)
    )
    footer = "DOUBTFUL RESULT. " * facts["doubtful"] + "Research software, not a medical device. Page "
    review = [slices.of_scan(facts["slice_axis"], index) for index in facts["review_slices"]]
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{_STYLE}@page {{ @bottom-center {{ font: 8pt sans-serif; content: "{footer}" counter(page) }} }}</style>
</head>
<body>
<h1>{title}</h1>
<p>{RESEARCH_NOTICE}</p>
{_verdict(facts)}
<section><h2>Measurements</h2>{_measurements(facts)}
<p class="note">The ellipsoid volume is width × height × length × {ELLIPSOID_FACTOR}, as in PI-RADS.
{ZONE_NOTICE if facts["transition_ml"] is not None else ""}</p></section>
<section><h2>Three planes</h2>{_figures(slices.three_planes(facts["lines"], 480), "three")}
<p class="note">{keys} &nbsp; Slices are counted from 1, in the scan's own order.</p></section>
{_gallery("Slices most worth a look", slices, [view for view in review if view][:4])}
{_gallery("From apex to base", slices, [(0, index) for index in slices.apex_to_base(12)])}
<section><h2>How it was made</h2>{_provenance(result, facts)}</section>
</body>
</html>
"""


def _verdict(facts: dict[str, Any]) -> str:
    if facts["doubtful"]:
        style, headline = "doubtful", "Doubtful result: check every slice before using any figure"
    elif facts["flags"]:
        style, headline = "flagged", "Read these notes before using the figures"
    else:
        style, headline = "", "The automatic checks raised no doubt"
    flags = "".join(f"<li>{escape(flag['message'])}</li>" for flag in facts["flags"])
    estimate = f"Estimated agreement with a reference outline (Dice): {facts['estimated_dice']:.2f}."
    if facts["corrected"]:
        estimate += " A user has corrected this outline, and the estimate may not reflect that."
    return (
        f'<div class="verdict {style}"><strong>{headline}</strong>{flags and f"<ul>{flags}</ul>"}'
        f'<p class="note">{estimate}</p></div>'
    )


def _measurements(facts: dict[str, Any]) -> str:
    def rows(*wanted: tuple[str, str, str]) -> list[tuple[str, str]]:
        return [(label, form.format(facts[key])) for label, key, form in wanted if facts[key] is not None]

    outlined = rows(
        ("Gland volume", "volume_ml", "{:.1f} mL"),
        ("Peripheral zone", "peripheral_ml", "{:.1f} mL"),
        ("Transition zone", "transition_ml", "{:.1f} mL"),
        ("PSA, as entered", "psa", "{:g} ng/mL"),
        ("PSA density, by gland volume", "psa_density", "{:.3f} ng/mL²"),
    )
    ellipsoid = rows(
        ("Ellipsoid volume", "ellipsoid_ml", "{:.1f} mL"),
        ("Width, left to right", "width_mm", "{:.1f} mm"),
        ("Height, front to back", "height_mm", "{:.1f} mm"),
        ("Length, apex to base", "length_mm", "{:.1f} mm"),
    )
    return f'<div class="row tables sizes">{_table(outlined)}{_table(ellipsoid)}</div>'


def _provenance(result: Result, facts: dict[str, Any]) -> str:
    shares = sorted(facts["contributions"].items(), key=lambda item: -item[1])
    # The atlases fused have a row of their own.
    scan, used = facts["scan"], (d for d in DECLARATIONS if result.parameters.uses(d) and d.name != "atlas_count")
    settings = (f"{d.label}: {_shown(facts['parameters'][d.name])} {d.unit}".strip() for d in used)
    rows = [
        ("Software", f"{PRODUCT} {facts['software']['version']}"),
        ("Scan", "{} × {} × {} voxels of {:.3g} × {:.3g} × {:.3g} mm".format(*scan["size"], *scan["spacing_mm"])),
        ("Library", "{name}; atlases: {atlases}; fingerprint: {fingerprint}".format(**facts["library"])),
        ("Atlases fused", ", ".join(f"{atlas} ({share:.0%})" for atlas, share in shares)),
        ("Parameters", "; ".join(settings)),
    ]
    return f'<div class="note">{_table(rows)}</div>'


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _table(rows: Iterable[tuple[str, str]]) -> str:
    return "<table>" + "".join(f"<tr><th>{escape(a)}</th><td>{escape(b)}</td></tr>" for a, b in rows) + "</table>"


def _gallery(heading: str, slices: Slices, views: list[tuple[int, int]]) -> str:
    pictures = [(slices.caption(*view), slices.picture(*view, 360)) for view in views]
    return f"<section><h2>{heading}</h2>{_figures(pictures, 'four')}</section>" if views else ""


def _figures(pictures: Iterable[tuple[str, Image.Image]], columns: str) -> str:
    figures = "".join(
        f'<figure><img alt="{caption}, outlined" '
        f'src="data:image/jpeg;base64,{b64encode(encoded(picture, "JPEG")).decode()}">'
        f"<figcaption>{caption}</figcaption></figure>\n"
        for caption, picture in pictures
    )
    return f'<div class="row {columns}">{figures}</div>'
