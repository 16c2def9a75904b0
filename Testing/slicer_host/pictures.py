"""Redraw the icons and the tutorial's pictures from the synthetic demo scan: python -m Testing.slicer_host.pictures"""

import numpy as np
import SimpleITK as sitk
import slicer
from PIL import Image, ImageDraw

from ProstateSegmentationLib.data.phantom import make_phantom
from ProstateSegmentationLib.structures import GLAND, PERIPHERAL, TRANSITION

from . import application
from .pythonqt import swallowed
from .scans import edge_points
from .user import User

RESOURCES = application.CHECKOUT / "Resources"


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


def main():
    app = application.start()
    user = User(app, application.load_module())
    panel = user.panel
    for folder in (RESOURCES, application.CHECKOUT / "ProstateSegmentation" / "Resources" / "Icons"):
        icon().save(folder / "ProstateSegmentation.png", optimize=True)

    def save(name, *views):
        user.picture(views).save(RESOURCES / "Screenshots" / f"{name}.png", optimize=True)

    user.press(panel.scan.demo)
    save("start", "Red")
    user.press(panel.scan.segment)
    user.type(panel.result.psa, "6.5")
    user.click(panel.result.lines["width"])
    save("result", "Red", "Yellow")

    user.click(panel.result.show_lines)
    gland = make_phantom().gland
    used = np.flatnonzero(sitk.GetArrayViewFromImage(gland).any(axis=(1, 2))).tolist()
    app.layout.mouse("Red").scroll_to(edge_points(gland, used[0])[0])
    user.click(panel.correction.ends["apex"])
    point = edge_points(gland, used[-3])[6]
    user.click(panel.correction.points)
    app.layout.mouse("Red").click(point)
    user.wait()
    save("correct", "Red", "Yellow")

    angles = np.linspace(0, 2 * np.pi, 6, endpoint=False)
    x, y, centre = 5.5 * np.cos(angles), 4 * np.sin(angles), edge_points(gland, used[len(used) // 2], scale=0.72)[1]
    panel.result.widget.collapsed = panel.correction.widget.collapsed = True
    user.expand(panel.lesions)
    user.draw_curve(centre + np.c_[x, y, 0 * x], button=panel.lesions.add)
    user.draw_curve(centre + np.c_[0 * x, y, x], "Yellow", panel.lesions.draw)
    user.pick(panel.lesions.category, "PI-RADS 4")
    user.click(panel.lesions.show_sectors)
    save("lesion", "Red", "Yellow")

    user.click(panel.lesions.show_sectors)
    user.expand(panel.result)
    user.press(panel.approval.approve)
    save("export", "Red", "Yellow")
    user.leave()
    slicer.mrmlScene.Clear(0)
    if swallowed:
        raise swallowed[0]


if __name__ == "__main__":
    main()
