"""The report's pages as pictures, for viewers that show nothing but images."""

from PIL import Image, ImageDraw

from ..fonts import draw_text
from .layout import PAGE_SIZE, Page, Picture, Rectangle


def as_picture(page: Page) -> Image.Image:
    """An RGB picture of `PAGE_SIZE`."""
    sheet = Image.new("RGB", PAGE_SIZE, "white")
    draw = ImageDraw.Draw(sheet)
    for item in page:
        x, y = round(item.x), round(item.y)
        if isinstance(item, Picture):
            sheet.paste(item.image.resize((item.side, item.side), Image.Resampling.HAMMING), (x, y))
        elif isinstance(item, Rectangle):
            sheet.paste(item.rgb, (x, y, x + round(item.width), y + round(item.height)))
        else:
            draw_text(draw, (x, y), item.text, item.size, item.rgb, bold=item.bold)
    return sheet
