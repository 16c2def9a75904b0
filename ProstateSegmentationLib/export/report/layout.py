"""Setting the report on A4 pages, for the PDF and for the DICOM images alike. Lengths are pixels at 150 to the inch."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from PIL import Image

from ...errors import Flag
from ..findings import Findings
from ..fonts import missing_characters, text_width
from . import wording
from .section import Figure, Section

Rgb = tuple[int, int, int]

PAGE_SIZE = (1240, 1754)
_MARGIN, _GAP, _LABEL_WIDTH = 72, 10, 280
_WIDTH = PAGE_SIZE[0] - 2 * _MARGIN
_LEADING = 1.4
_INK, _GREY, _RULE = (27, 31, 36), (82, 90, 102), (201, 206, 214)
#: The text, the bar and the ground of the box that holds the state of review.
_DOUBTFUL = (143, 29, 23), (179, 38, 30), (253, 236, 234)
_FLAGGED = _INK, (168, 101, 0), (255, 245, 223)
_PLAIN = _INK, (139, 148, 161), (243, 245, 247)


class Text(NamedTuple):
    """One line, from the left end of its baseline."""

    x: float
    y: float
    text: str
    size: int
    rgb: Rgb
    bold: bool = False


class Rectangle(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    rgb: Rgb


class Picture(NamedTuple):
    x: float
    y: float
    side: int
    image: Image.Image


Item = Text | Rectangle | Picture
Page = list[Item]


class _Strip(NamedTuple):
    """Items across the page's width, placed from the strip's own corner. A page may end between any two strips."""

    height: float
    items: Sequence[Item] = ()


def lay_out(findings: Findings, sections: Sequence[Section]) -> list[Page]:
    """Pages of `PAGE_SIZE`, from the findings and their `figures.illustrated` sections."""
    footer = _paragraph(wording.footer(findings), 16, _GREY, width=_WIDTH - 130)[:4]
    bottom = PAGE_SIZE[1] - 48 - _height(footer)
    pages: list[Page] = [[]]
    top = float(_MARGIN)
    for block in (_heading(findings), *_blocks(sections[0]), _signature(findings), *chain(*map(_blocks, sections[1:]))):
        # A block starts a new page rather than be split, unless no page would hold it.
        is_whole = _height(block) <= bottom - _MARGIN
        for strip in [_stacked(block)] if is_whole else block:
            if top + strip.height > bottom:
                pages.append([])
                top = _MARGIN
            pages[-1] += _moved(strip.items, _MARGIN, top)
            top += strip.height
    for number, page in enumerate(pages, 1):
        count = _paragraph(f"Page {number} of {len(pages)}", 16, _GREY, left=_WIDTH - 100)
        page += _moved(_stacked(_beside(footer, count)).items, _MARGIN, bottom + _GAP)
    return pages


def font_warnings(pages: Sequence[Page]) -> list[Flag]:
    """A warning if the pages have characters that no font of this computer has."""
    text = "".join(item.text for page in pages for item in page if isinstance(item, Text) and not item.text.isascii())
    if not (count := len(missing_characters(text))):
        return []
    advice = "so the pages give their Unicode numbers; install a font for that script, and export again."
    return [Flag("missing_font", f"This computer has no font for {count} of the report's characters, {advice}")]


def _heading(findings: Findings) -> list[_Strip]:
    """The title and, in a box, the state of review with every doubt."""
    result, doubts = findings.result, [flag.message for flag in findings.doubts]
    ink, bar, ground = _DOUBTFUL if result.quality.doubtful else _FLAGGED if doubts else _PLAIN
    inset, width = 2.5 * _GAP, _WIDTH - 4 * _GAP
    lines = [_Strip(_GAP), *_paragraph(wording.verdict(result, findings.review), 24, ink, inset, width, bold=True)]
    for doubt in doubts:
        lines += _paragraph(doubt, 20, ink, inset, width)
    box = []
    for line in (*lines, _Strip(_GAP)):
        # A pixel of overlap leaves no seam between lines.
        back = [Rectangle(0, 0, _WIDTH, line.height + 1, ground), Rectangle(0, 0, _GAP, line.height + 1, bar)]
        box.append(_Strip(line.height, [*back, *line.items]))
    title = _paragraph(wording.title(findings.case), 36, _INK, bold=True)
    return [*title, *_paragraph(wording.patient(findings), 22, _INK), _Strip(_GAP), *box]


def _signature(findings: Findings) -> list[_Strip]:
    """Lines to sign on. A doubtful or unchecked outline is there to be reviewed, not signed."""
    if findings.review != "approved":
        return []
    items: list[Item] = [Text(0, 52, "Signature", 21, _GREY), Rectangle(_LABEL_WIDTH, 58, 480, 1, _GREY)]
    return [_Strip(64, items)]


def _blocks(section: Section) -> list[list[_Strip]]:
    """A section is one block. But the summary runs on from the first page, and a gallery from row to row."""
    strips = list(_section(section))
    if not (section.is_summary or len(section.figures) > section.columns):
        return [strips]
    # The gap, the heading and its rule stay with what follows them.
    return [strips[:4], *([strip] for strip in strips[4:])]


def _section(section: Section) -> Iterator[_Strip]:
    yield _Strip(2 * _GAP)
    if section.heading:
        yield from _paragraph(section.heading, 26, _INK, bold=True)
        yield _Strip(_GAP, [Rectangle(0, 0, _WIDTH, 2, _RULE)])
    size = 23 if section.is_summary else 21
    for label, text in section.rows:
        lead, _, rest = text.partition("\n")
        value = _paragraph(lead, size, _INK, _LABEL_WIDTH, _WIDTH - _LABEL_WIDTH, bold=section.is_summary)
        value += _paragraph(rest, 21, _INK, _LABEL_WIDTH, _WIDTH - _LABEL_WIDTH)
        yield from _beside(_paragraph(label, size, _GREY, width=_LABEL_WIDTH - _GAP), value)
    if section.rows and section.table:
        yield _Strip(_GAP)
    for number, (label, *cells) in enumerate(section.table):
        step = (_WIDTH - _LABEL_WIDTH) / len(cells)
        columns = (
            _paragraph(cell, size, _INK, _LABEL_WIDTH + column * step, step - _GAP, bold=number == 0)
            for column, cell in enumerate(cells)
        )
        yield from _beside(_paragraph(label, size, _GREY, width=_LABEL_WIDTH - _GAP), *columns)
    for first in range(0, len(section.figures), section.columns):
        yield _figures(section.figures[first : first + section.columns], section.columns)
    for first in range(0, len(section.keys), 3):
        yield _keys(section.keys[first : first + 3])
    yield from _paragraph(" ".join(section.notes), 17, _GREY)


def _figures(figures: Sequence[Figure], columns: int) -> _Strip:
    side = (_WIDTH + _GAP) // columns - _GAP
    cells = []
    for number, (caption, picture) in enumerate(figures):
        left = number * (side + _GAP)
        cells.append(
            [_Strip(side + _GAP, [Picture(left, 8, side, picture)]), *_paragraph(caption, 17, _GREY, left, side)]
        )
    return _stacked(_beside(*cells))


def _keys(keys: Sequence[tuple[str, Rgb]]) -> _Strip:
    step, cells = _WIDTH / 3, []
    for number, (name, rgb) in enumerate(keys):
        cells.append([_Strip(0, [Rectangle(number * step, 7, 30, 10, rgb)])])
        cells.append(_paragraph(name, 17, _GREY, number * step + 38, step - 50))
    return _stacked(_beside(*cells))


def _paragraph(
    text: str, size: int, rgb: Rgb, left: float = 0, width: float = _WIDTH, *, bold: bool = False
) -> list[_Strip]:
    """A strip for each line of a text. An empty text has none."""
    lines = [line for part in text.splitlines() for line in _wrapped(part, size, width, bold)]
    return [_Strip(round(_LEADING * size), [Text(left, round(1.05 * size), line, size, rgb, bold)]) for line in lines]


def _wrapped(text: str, size: int, width: float, bold: bool) -> list[str]:
    """Lines of at most a width. A word that fits on no line, as in scripts without spaces, is cut."""
    lines: list[str] = []
    used, space = width, text_width(" ", size, bold)
    for word in text.split():
        is_whole = text_width(word, size, bold) <= width
        for number, part in enumerate([word] if is_whole else word):
            gap, length = (space if number == 0 else 0), text_width(part, size, bold)
            if used + gap + length > width:
                lines.append(part)
                used = length
            else:
                lines[-1] += f" {part}" if gap else part
                used += gap + length
    return lines


def _beside(*columns: Sequence[_Strip]) -> list[_Strip]:
    """Columns of strips side by side, line for line."""
    strips = []
    for number in range(max(map(len, columns))):
        parts = [column[number] for column in columns if number < len(column)]
        strips.append(_Strip(max(part.height for part in parts), [item for part in parts for item in part.items]))
    return strips


def _stacked(strips: Sequence[_Strip]) -> _Strip:
    """Strips as one, which no page's end can part."""
    tops = (_height(strips[:number]) for number in range(len(strips)))
    items = [item for strip, top in zip(strips, tops, strict=True) for item in _moved(strip.items, 0, top)]
    return _Strip(_height(strips), items)


def _height(strips: Sequence[_Strip]) -> float:
    return sum(strip.height for strip in strips)


def _moved(items: Sequence[Item], right: float, down: float) -> list[Item]:
    return [item._replace(x=item.x + right, y=item.y + down) for item in items]
