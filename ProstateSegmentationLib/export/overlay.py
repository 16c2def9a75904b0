"""An outline at a glance: one sheet of views, or one thumbnail."""

from pathlib import Path

from PIL import Image, ImageDraw

from .._shared.files import PathLike, replacing
from ..errors import InputError
from ..result.case import Result
from ..structures import RESEARCH_NOTICE
from .findings import Findings
from .report import wording
from .report.figures import three_planes
from .views import Slices, encoded, write

_TILE = 320
_DOUBT_RGB = (255, 170, 60)


def write_overlay(result: Result, path: PathLike) -> None:
    """Write a picture of three planes above six axial slices from apex to base.

    Parameters
    ----------
    result
        Its volume and its review state head the picture.
    path
        Ends in ``.png``.
    """
    if Path(path).suffix.lower() != ".png":
        raise InputError(f"Cannot write a picture as {path}; end the name with .png.")
    findings = Findings(result)
    result, slices = findings.result, Slices(findings.result)
    tiles = three_planes(findings, slices, _TILE) + [slices.figure(0, i, _TILE) for i in slices.apex_to_base(6)]
    headings = [
        (f"Prostate: {wording.volume(result, findings.sizes)}", 20, "white"),
        (wording.verdict(result, findings.review), 16, _DOUBT_RGB if result.quality.doubtful else "white"),
        *(
            (companion.note, 14, _DOUBT_RGB if companion.warning else "silver")
            for companion in findings.companions.values()
        ),
        (RESEARCH_NOTICE, 13, "silver"),
    ]
    step, top = _TILE + 4, 24 * len(headings) + 12
    sheet = Image.new("RGB", (3 * step - 4, top + -(-len(tiles) // 3) * step - 4))
    draw = ImageDraw.Draw(sheet)
    for number, (text, size, colour) in enumerate(headings):
        write(draw, (8, 18 + 24 * number), text, size, "left", colour)
    for number, (caption, tile) in enumerate(tiles):
        x, y = number % 3 * step, top + number // 3 * step
        sheet.paste(tile, (x, y))
        write(draw, (x + _TILE - 6, y + _TILE - 12), caption, 13, "right")
    with replacing(path) as scratch:
        scratch.write_bytes(encoded(sheet, "PNG"))


def thumbnail(result: Result, pixels: int = 240) -> bytes:
    """The gland's middle axial slice as a PNG, ``pixels`` wide and high."""
    slices = Slices(result)
    return encoded(slices.picture(0, slices.middle[0], pixels), "PNG")
