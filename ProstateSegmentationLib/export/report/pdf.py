"""The report's pages as a PDF (ISO 32000-1) whose text can be searched and copied.

Slicer bundles no PDF library, and Pillow writes only pictures. Western text is set in Helvetica, which every reader
has. A line in another script is a picture at 450 dots to the inch, over its own invisible text.
"""

import math
import re
import zlib
from collections.abc import Sequence

from PIL import Image, ImageDraw

from ...structures import PRODUCT
from ..fonts import draw_text, text_width
from ..views import encoded
from .layout import PAGE_SIZE, Page, Picture, Rectangle, Rgb, Text

_POINTS_PER_PIXEL = 72 / 150
_TEXT_OVERSAMPLING = 3
#: Helvetica lacks these superscripts, so their plain forms are raised.
_EXPONENT = "⁻⁶"
_FONTS = "".join(
    f"/F{bold} << /Type /Font /Subtype /Type1 /BaseFont /{name} /Encoding /WinAnsiEncoding >> "
    for bold, name in enumerate(("Helvetica", "Helvetica-Bold"))
)


def as_pdf(pages: Sequence[Page], title: str) -> bytes:
    """The file. It holds no date or id of its own, so the same pages give the same bytes."""
    document = _Document()
    tree = document.add("")
    kids = " ".join(f"{_add_page(document, page, tree)} 0 R" for page in pages)
    document.objects[tree - 1] = f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>".encode()
    catalogue = document.add(f"<< /Type /Catalog /Pages {tree} 0 R /Lang (en) >>")
    info = document.add(f"<< /Title {_unicode(title)} /Producer ({PRODUCT}) >>")
    return document.finished(f"/Root {catalogue} 0 R /Info {info} 0 R")


class _Document:
    def __init__(self) -> None:
        self.objects: list[bytes] = []

    def add(self, dictionary: str) -> int:
        """Add an object, and return its number."""
        self.objects.append(dictionary.encode())
        return len(self.objects)

    def add_stream(self, entries: str, content: bytes) -> int:
        number = self.add(f"<< {entries} /Length {len(content)} >>\nstream\n")
        self.objects[-1] += content + b"\nendstream"
        return number

    def add_image(self, size: tuple[int, int], entries: str, content: bytes) -> int:
        image = f"/Type /XObject /Subtype /Image /Width {size[0]} /Height {size[1]} /BitsPerComponent 8"
        return self.add_stream(f"{image} {entries}", content)

    def finished(self, trailer: str) -> bytes:
        file, table = bytearray(b"%PDF-1.5\n%\xe2\xe3\xcf\xd3\n"), "0000000000 65535 f \n"
        for number, content in enumerate(self.objects, 1):
            table += f"{len(file):010} 00000 n \n"
            file += b"%d 0 obj\n%b\nendobj\n" % (number, content)
        size = len(self.objects) + 1
        ending = f"xref\n0 {size}\n{table}trailer\n<< /Size {size} {trailer} >>\nstartxref\n{len(file)}\n%%EOF\n"
        return bytes(file) + ending.encode()


def _add_page(document: _Document, page: Page, tree: int) -> int:
    """Its commands count pixels from the top left corner, as the layout does, but upwards."""
    width, height = (length * _POINTS_PER_PIXEL for length in PAGE_SIZE)
    commands, images = [f"{_POINTS_PER_PIXEL} 0 0 {_POINTS_PER_PIXEL} 0 {height:g} cm"], []

    def show(image: int, x: float, y: float, across: float, down: float) -> None:
        images.append(f"/I{image} {image} 0 R")
        commands.append(f"q {across:g} 0 0 {down:g} {x:g} {-y - down:g} cm /I{image} Do Q")

    for item in page:
        if isinstance(item, Rectangle):
            commands.append(f"{_fill(item.rgb)} {item.x:g} {-item.y:g} {item.width:g} {-item.height:g} re f")
        elif isinstance(item, Picture):
            entries = "/ColorSpace /DeviceRGB /Interpolate true /Filter /DCTDecode"
            image = document.add_image(item.image.size, entries, encoded(item.image, "JPEG"))
            show(image, item.x, item.y, item.side, item.side)
        elif _is_western(item.text):
            commands.append(_set_in_helvetica(item))
        else:
            across = math.ceil(text_width(item.text, item.size, item.bold)) + item.size
            show(_add_lettering(document, item, across), item.x, item.y - 1.25 * item.size, across, 2 * item.size)
            commands.append(_set_invisibly(item))
    content = document.add_stream("/Filter /FlateDecode", zlib.compress("\n".join(commands).encode()))
    resources = f"<< /Font << {_FONTS}>> /XObject << {' '.join(images)} >> >>"
    return document.add(
        f"<< /Type /Page /Parent {tree} 0 R /MediaBox [0 0 {width:g} {height:g}] /Resources {resources} "
        f"/Contents {content} 0 R >>"
    )


def _is_western(text: str) -> bool:
    rest = text.replace(_EXPONENT, "")
    return len(rest.encode("cp1252", "ignore")) == len(rest)


def _set_in_helvetica(line: Text) -> str:
    commands = [f"BT {_fill(line.rgb)} {line.x:g} {-line.y:g} Td"]
    for part in re.split(f"({_EXPONENT})", line.text):
        if part == _EXPONENT:
            raised = f"/F{line.bold:d} {0.7 * line.size:g} Tf {0.35 * line.size:g} Ts (-6) Tj 0 Ts"
            commands.append(f"/Span << /ActualText {_unicode(part)} >> BDC {raised} EMC")
        else:
            commands.append(f"/F{line.bold:d} {line.size} Tf <{part.encode('cp1252').hex()}> Tj")
    return " ".join([*commands, "ET"])


def _set_invisibly(line: Text) -> str:
    """Digits of about the line's width, which stand for its true text."""
    digits = "0" * max(round(text_width(line.text, line.size, line.bold) / (0.556 * line.size)), 1)
    shown = f"/Span << /ActualText {_unicode(line.text)} >> BDC ({digits}) Tj EMC"
    return f"q BT 3 Tr /F0 {line.size} Tf {line.x:g} {-line.y:g} Td {shown} ET Q"


def _add_lettering(document: _Document, line: Text, across: int) -> int:
    """An image of the line's colour, which is transparent but for its letters."""
    size = line.size * _TEXT_OVERSAMPLING
    letters = Image.new("L", (across * _TEXT_OVERSAMPLING, 2 * size))
    draw_text(ImageDraw.Draw(letters), (0, 1.25 * size), line.text, size, "white", bold=line.bold)
    grey = "/ColorSpace /DeviceGray /Filter /FlateDecode"
    mask = document.add_image(letters.size, grey, zlib.compress(letters.tobytes(), 3))
    ink = zlib.compress(bytes(line.rgb) * (letters.width * letters.height), 1)
    return document.add_image(letters.size, f"/ColorSpace /DeviceRGB /Filter /FlateDecode /SMask {mask} 0 R", ink)


def _fill(rgb: Rgb) -> str:
    return " ".join(f"{shade / 255:.3f}" for shade in rgb) + " rg"


def _unicode(text: str) -> str:
    return f"<FEFF{text.encode('utf-16-be', 'replace').hex()}>"
