"""The report as pictures of its pages, for viewers that show nothing but images."""

from collections.abc import Iterator, Sequence

from PIL import Image, ImageDraw

from ...structures import RESEARCH_NOTICE
from ..findings import Findings
from ..views import Colour, drawable, font
from . import wording
from .wording import Figure, Section

#: A4 at 150 dots to the inch.
PAGE_SIZE = (1240, 1754)
_MARGIN, _GAP, _LABEL_WIDTH = 48, 10, 290
_WIDTH, _HEIGHT = PAGE_SIZE[0] - 2 * _MARGIN, PAGE_SIZE[1] - 2 * _MARGIN
_INK, _GREY, _RED, _AMBER = "#1b1f24", "#525a66", "#8f1d17", "#7a4a00"
_GREEK = str.maketrans({"λ": "lambda", "γ": "gamma", "τ": "tau"})


def as_pages(findings: Findings, sections: Sequence[Section]) -> list[Image.Image]:
    """RGB pages of `PAGE_SIZE`, from the findings and their `figures.illustrated` sections."""
    result = findings.result
    head = [
        *_text(wording.title(findings.case), 38),
        *_text(RESEARCH_NOTICE, 20, _GREY),
        _strip(_GAP),
        *_text(wording.verdict(result), 28, _RED if result.quality.doubtful else _INK),
    ]
    for flag in (*result.flags, *findings.warnings):
        head += _text(flag.message, 22, _RED if result.quality.doubtful else _AMBER)

    pages, top = [Image.new("RGB", PAGE_SIZE, "white")], 0
    for strips in (head, *(list(_section(section)) for section in sections)):
        # A section starts a new page rather than be split, unless no page would hold it.
        whole = sum(strip.height for strip in strips)
        for number, strip in enumerate(strips):
            if top + (whole if number == 0 and whole <= _HEIGHT else strip.height) > _HEIGHT:
                pages.append(Image.new("RGB", PAGE_SIZE, "white"))
                top = 0
            pages[-1].paste(strip, (_MARGIN, _MARGIN + top))
            top += strip.height
    for number, page in enumerate(pages, 1):
        (footer,) = _text(f"{wording.footer(result)} Page {number} of {len(pages)}", 17, _GREY)
        page.paste(footer, (_MARGIN, PAGE_SIZE[1] - _MARGIN))
    return pages


def _section(section: Section) -> Iterator[Image.Image]:
    """A section as strips of the page's width, between any two of which a page may end."""
    yield _strip(2 * _GAP)
    yield from _text(section.heading, 27)
    rule = _strip(_GAP)
    ImageDraw.Draw(rule).line([0, 1, _WIDTH, 1], "#c9ced6", 2)
    yield rule
    size, colour = (17, _GREY) if section.minor else (22, _INK)
    for label, text in section.rows:
        labels, values = _lines(label, size, _LABEL_WIDTH - _GAP), _lines(text, size, _WIDTH - _LABEL_WIDTH)
        for number in range(max(len(labels), len(values))):
            strip = _line("".join(labels[number : number + 1]), size, _GREY)
            strip.paste(_line("".join(values[number : number + 1]), size, colour), (_LABEL_WIDTH, 0))
            yield strip
    for first in range(0, len(section.figures), section.columns):
        yield _figures(section.figures[first : first + section.columns], section.columns)
    for first in range(0, len(section.keys), 3):
        strip, step = _line("", 18, _GREY), _WIDTH // 3
        for number, (name, rgb) in enumerate(section.keys[first : first + 3]):
            strip.paste(rgb, (number * step, 8, number * step + 30, 18))
            strip.paste(_line(_lines(name, 18, step - 50)[0], 18, _GREY), (number * step + 38, 0))
        yield strip
    if section.notes:
        yield from _text(" ".join(section.notes), 18, _GREY)


def _figures(figures: Sequence[Figure], columns: int) -> Image.Image:
    side = (_WIDTH + _GAP) // columns - _GAP
    strip = _strip(side + 38)
    for number, (caption, picture) in enumerate(figures):
        strip.paste(picture.resize((side, side), Image.Resampling.HAMMING), (number * (side + _GAP), 6))
        strip.paste(_line(caption, 18, _GREY), (number * (side + _GAP), side + 8))
    return strip


def _strip(height: int) -> Image.Image:
    return Image.new("RGB", (_WIDTH, height), "white")


def _text(text: str, size: int, colour: Colour = _INK) -> list[Image.Image]:
    return [_line(line, size, colour) for line in _lines(text, size, _WIDTH)]


def _line(text: str, size: int, colour: Colour) -> Image.Image:
    strip = _strip(round(1.45 * size))
    ImageDraw.Draw(strip).text((0, 0.1 * size), text, colour, font(size))
    return strip


def _lines(text: str, size: int, width: int) -> list[str]:
    """Text wrapped to a width in pixels. A word that fits on no line is cut."""
    longest = width // size
    words = drawable(wording.plain(text).translate(_GREEK)).split()
    lines = [""]
    for word in words:
        fits = font(size).getlength(word) <= width
        for part in [word] if fits else (word[i : i + longest] for i in range(0, len(word), longest)):
            joined = f"{lines[-1]} {part}".strip()
            if font(size).getlength(joined) <= width:
                lines[-1] = joined
            else:
                lines.append(part)
    return lines
