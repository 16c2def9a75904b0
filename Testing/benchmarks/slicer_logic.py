"""Time each step of the Slicer module: python -m Testing.benchmarks.slicer_logic [SCAN] [--large] [--repeats N]

It runs in the test host, on an otherwise idle machine. Segment is timed from the press until the panel has caught up;
the other steps in the logic, until every node is redrawn. No view is rendered.
"""

import argparse
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from Testing.real_scans import DATA
from Testing.slicer_host import application, scans
from Testing.slicer_host.user import User

#: Roughly how long a user takes to load a scan after opening the module.
LOADING_S = 5
CLICKS = 6


def correct(timed, logic, outline, folder):
    from ProstateSegmentationSlicer.scene.nodes import read_volume

    def curve(points):
        node = application.slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsClosedCurveNode")
        application.slicer.util.updateMarkupsControlPointsFromArray(node, points)
        return node

    gland = read_volume(outline.labelmap).image()
    used = np.flatnonzero(scans.segment_voxels(outline).any(axis=(1, 2))).tolist()
    middle = used[len(used) // 2]
    timed("fetching the stages", logic.fuseAgain, outline)
    timed("another lambda", logic.fuseAgain, outline, {"lambda_": 0.05})
    timed("level set", logic.growLevelSet, outline, curve(scans.edge_points(gland, middle, scale=0.4)))
    outline.undo()
    for number in range(CLICKS):
        point = scans.edge_points(gland, middle - 3 + number, scale=1.12)[3 * number % 8]
        timed("click" if number else "first click", logic.refine, outline, edge_points=[point])
    timed("undo", outline.undo)
    timed("apex is here", logic.refine, outline, apex_slice=used[1])
    timed("curve", logic.refine, outline, curve(scans.edge_points(gland, middle, scale=1.1)))
    scans.paint(outline, used[-1], erase=True)
    timed("following a stroke", outline.update)
    timed("click after all those", logic.refine, outline, edge_points=[point])
    for index in (middle - 2, middle, middle + 2):
        timed("lesion", logic.addLesion, outline, curve(scans.edge_points(gland, index, scale=0.3)))
    timed("measuring three lesions", logic.measureLesions, outline)
    timed("approve", logic.approve, outline)
    files = {"gland": folder / "a.seg.nrrd", "surface": folder / "a.stl", "reports": [folder / "a.html"]}
    timed("export", logic.export, outline, **files)


def enlarged(path, folder):
    """A copy of a scan with 1024 x 1024 x 40 voxels, as newer scanners write."""
    image, size = sitk.ReadImage(path), (1024, 1024, 40)
    spacing = np.multiply(image.GetSpacing(), image.GetSize()) / size
    place = sitk.Transform(), sitk.sitkLinear, image.GetOrigin(), spacing.tolist(), image.GetDirection()
    sitk.WriteImage(sitk.Resample(image, size, *place, 0, sitk.sitkInt16, True), folder / "large.nrrd")
    return folder / "large.nrrd"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", nargs="?", type=Path, help="an image file (default: a Radboud scan)")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--large", action="store_true", help="resample the scan to 1024 x 1024 x 40 first")
    arguments = parser.parse_args()
    scan = arguments.scan or min((DATA / "radboud" / "images").iterdir())
    scratch = tempfile.TemporaryDirectory()
    if arguments.large:
        scan = enlarged(scan, Path(scratch.name))

    user = User(application.start(), application.load_module())
    loaded_at = time.monotonic() + LOADING_S
    user.wait_until(lambda: time.monotonic() > loaded_at)
    seconds = defaultdict(list)

    def timed(name, function, *given, **keywords):
        start = np.array([time.perf_counter(), time.process_time()])
        function(*given, **keywords)
        seconds[name].append((time.perf_counter(), time.process_time()) - start)

    for repeat in range(arguments.repeats):
        scans.load_volume(scan)
        user.wait()
        timed("later Segment" if repeat else "first Segment", user.press, user.panel.scan.segment)
        with tempfile.TemporaryDirectory() as folder:
            correct(timed, user.logic, user.panel.outline, Path(folder))
        application.slicer.mrmlScene.Clear(0)
    user.leave()
    scratch.cleanup()

    print(f"{'':24} median   range           CPU in Slicer's process")
    for name, times in seconds.items():
        wall, cpu = np.transpose(times)
        spread = f"{wall.min():.2f} to {wall.max():.2f}"
        print(f"{name:24} {statistics.median(wall):4.2f} s   {spread:15} {statistics.median(cpu):4.2f} s")


if __name__ == "__main__":
    main()
