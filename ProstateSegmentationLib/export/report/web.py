"""The report as one printable web page that needs no other file, no script and no network."""

import re
from base64 import b64encode
from collections.abc import Sequence
from html import escape

from ..findings import Findings
from ..views import encoded
from . import wording
from .section import Section, Table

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
figure { margin: 0 } img { width: 100%; display: block }
table { border-collapse: collapse; width: 100% }
th, td { padding: .15rem 0; border-bottom: 1px solid #e6e9ed; vertical-align: baseline }
th { text-align: left; font-weight: normal; padding-right: 1rem; width: 28% }
td { white-space: pre-line } thead th { font-weight: bold; width: auto }
td b { font-size: 1.12rem }
.signature { display: none }
table + .row, table + table { margin-top: .5rem }
.key { display: inline-block; width: 1.4em; height: .45em; margin-right: .35em; border: 1px solid #525a66 }
@media screen and (max-width: 40rem) { .row { grid-template-columns: 1fr 1fr } }
@media print { html { font-size: 9.5pt } body { margin: 0; padding: 0; max-width: none } }
@media print { .signature { display: block; margin: 2.5rem 40% 0 0; border-bottom: 1px solid #525a66 } }
"""


def as_html(findings: Findings, sections: Sequence[Section]) -> str:
    """The page, from the findings and their `figures.illustrated` sections."""
    result, title = findings.result, escape(wording.title(findings.case))
    doubts = "".join(f"<li>{escape(flag.message)}</li>" for flag in findings.doubts)
    style = "doubtful" if result.quality.doubtful else "flagged" if doubts else ""
    verdict, patient = escape(wording.verdict(result, findings.review)), escape(wording.patient(findings))
    footer = f'"{_in_css(wording.footer(findings))} Page " counter(page)'
    summary, *others = map(_section, sections)
    signature = '<p class="signature note">Signature</p>' if findings.review == "approved" else ""
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{_STYLE}@page {{ @bottom-center {{ font: 8pt sans-serif; content: {footer} }} }}</style>
</head>
<body>
<h1>{title}</h1>
{patient and f"<p>{patient}</p>"}
<div class="verdict {style}"><strong>{verdict}</strong>{doubts and f"<ul>{doubts}</ul>"}</div>
{summary}{signature}{"".join(others)}</body>
</html>
"""


def _in_css(text: str) -> str:
    """Text that can end neither a CSS string nor the style element."""
    return re.sub(r"[^\w .,:;+-]", lambda found: f"\\{ord(found[0]):06x} ", text)


def _section(section: Section) -> str:
    rows = "".join(f"<tr><th>{escape(label)}</th><td>{_value(text, section)}</td></tr>" for label, text in section.rows)
    figures = "".join(
        f'<figure><img alt="{escape(caption)}" '
        f'src="data:image/jpeg;base64,{b64encode(encoded(picture, "JPEG")).decode()}">'
        f"<figcaption>{escape(caption)}</figcaption></figure>\n"
        for caption, picture in section.figures
    )
    keys = "".join(
        f'<span class="key" style="background: rgb({red}, {green}, {blue})"></span>{escape(name)} &nbsp; '
        for name, (red, green, blue) in section.keys
    )
    notes = keys + escape(" ".join(section.notes))
    parts = [
        section.heading and f"<h2>{escape(section.heading)}</h2>",
        rows and f"<table>{rows}</table>",
        _table(section.table) if section.table else "",
        figures and f'<div class="row" style="--columns: {section.columns}">{figures}</div>',
        notes and f'<p class="note">{notes}</p>',
    ]
    return f"<section>{''.join(parts)}</section>\n"


def _value(text: str, section: Section) -> str:
    lead, gap, rest = escape(text).partition("\n")
    return f"<b>{lead}</b>{gap}{rest}" if section.is_summary else escape(text)


def _table(lines: Table) -> str:
    head = "".join(f"<th>{escape(cell)}</th>" for cell in lines[0])
    body = "".join(
        f"<tr><th>{escape(label)}</th>{''.join(f'<td>{escape(cell)}</td>' for cell in cells)}</tr>"
        for label, *cells in lines[1:]
    )
    return f"<table><thead><tr>{head}</tr></thead>{body}</table>"
