"""Redraw the module's icon: python -m Testing.slicer_host.icon"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ProstateSegmentationLib.structures import GLAND, PERIPHERAL, TRANSITION

CHECKOUT = Path(__file__).resolve().parents[2]


def icon():
    """An axial section of the gland: the transition zone, with the peripheral zone behind it."""
    picture = Image.new("RGBA", (1024, 1024))
    draw = ImageDraw.Draw(picture)
    draw.rounded_rectangle((0, 0, 1023, 1023), 190, fill=(34, 40, 52))
    angle = np.linspace(0, 2 * np.pi, 360)
    x, y = np.sin(angle) * (1 - 0.16 * np.cos(angle)), -np.cos(angle) - 0.13 * np.exp(-(((angle - np.pi) / 0.5) ** 2))
    for width, height, centre, part in (
        (410, 350, 530, GLAND),
        (362, 302, 530, PERIPHERAL),
        (250, 215, 443, TRANSITION),
    ):
        draw.polygon(np.c_[512 + width * x, centre + height * y].ravel().tolist(), fill=part.rgb)
    draw.ellipse((476, 420, 548, 492), fill=(34, 40, 52))
    return picture.resize((128, 128), Image.Resampling.LANCZOS)


if __name__ == "__main__":
    for folder in ("Resources", "ProstateSegmentation/Resources/Icons"):
        icon().save(CHECKOUT / folder / "ProstateSegmentation.png", optimize=True)
