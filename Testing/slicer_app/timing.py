"""Time Segment, a click and the next case, from the event until the views are drawn.

PROSTATE_SEG_SLICER=... python -m Testing.slicer_app.launch timing.main FOLDER
The scans are those in the folder PROSTATE_SEG_SCANS, or else synthetic.
"""

import os
import statistics
import sys
import time

import qt
import SimpleITK as sitk
import slicer

from ProstateSegmentationLib.data.phantom import make_phantom

from . import events, steps
from .user import choose

#: Somebody who reviews looks at each case for at least this long, while the next is read.
_LOOK_MS = 3000


def seconds(user, act, is_done):
    start = time.perf_counter()
    act()
    while not is_done():
        user.pause(1)
    slicer.util.forceRenderAllViews()
    return time.perf_counter() - start


def time_segment(user):
    panel, earlier = user.panel, user.panel.outline
    return seconds(user, lambda: user.click(panel.scan.segment), lambda: panel.outline != earlier)


def time_click(user, left, back):
    outline = user.panel.outline
    point, revision = steps.middle(outline, left, back), outline.revision
    user.scroll_to(point)
    events.move(user.view("Red"), user.pixel(point))
    user.wait()
    return seconds(
        user, lambda: events.click(user.view("Red"), user.pixel(point)), lambda: outline.revision != revision
    )


def time_next_case(user):
    panel, earlier = user.panel, user.panel.outline
    user.pause(_LOOK_MS)
    return seconds(user, lambda: user.click(panel.review.next), lambda: panel.outline not in (earlier, None))


def main(user):
    panel, scans = user.panel, os.environ.get("PROSTATE_SEG_SCANS")
    if not scans:
        (scans := user.folder / "scans").mkdir()
        for seed in range(5):
            sitk.WriteImage(make_phantom(seed).image, scans / f"{seed}.nrrd")
    (output := user.folder / "results").mkdir()
    user.press(panel.cohort.browse["folder"], choose(scans))
    user.press(panel.cohort.browse["output"], choose(output))
    user.press(panel.cohort.run)
    user.press(panel.cohort.review)
    times = {"Next case": [time_next_case(user) for _ in range(len(panel.review.review.rows) - 1)]}
    grid = panel.outline.volume.GetImageData().GetDimensions()
    volume = slicer.modules.volumes.logic().CloneVolume(slicer.mrmlScene, panel.outline.volume, "Scan")
    user.press(panel.review.close)
    panel.settings.choose(volume)
    user.pause(_LOOK_MS)
    times["Segment"] = [time_segment(user) for _ in range(3)]
    user.press(panel.correction.points)
    times["Click"] = [time_click(user, *place) for place in ((1.15, 0), (-1.15, 0), (0, 1.15), (0, -1.15), (1.1, 0))]
    events.click(user.view("Red"), qt.QPoint(20, 20), events.RIGHT)
    times["Drawing alone"] = [seconds(user, lambda: None, lambda: True) for _ in range(5)]
    print(f"Slicer {slicer.app.applicationVersion}; Segment and Click on {grid} voxels", file=sys.__stdout__)
    for name, values in times.items():
        print(f"{name}: median {statistics.median(values):.2f} s, most {max(values):.2f} s", file=sys.__stdout__)
