"""What the Slicer logic adds to the command line's time: python -m Testing.benchmarks.slicer_logic [SCAN] [--repeats N]

It runs in the test host, on an otherwise idle machine. Loading the volume into the scene is not timed.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from Testing.real_scans import DATA
from Testing.slicer_host import application, scans


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", nargs="?", type=Path, help="an image file (default: a Radboud scan)")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    scan = arguments.scan or min((DATA / "radboud" / "images").iterdir())

    application.start(views=False)
    logic = application.load_module().ProstateSegmentationLogic()
    from ProstateSegmentationSlicer.scene.nodes import read_volume

    seconds = defaultdict(list)

    def timed(name, function, *given, **keywords):
        start = time.perf_counter()
        value = function(*given, **keywords)
        seconds[name].append(time.perf_counter() - start)
        return value

    for _ in range(arguments.repeats):
        with tempfile.TemporaryDirectory() as folder:
            command = [
                sys.executable,
                "-m",
                "ProstateSegmentationLib",
                "segment",
                scan,
                "-o",
                Path(folder, "gland.nrrd"),
            ]
            timed("command line", subprocess.run, command, check=True, capture_output=True)
        volume = scans.load_volume(scan)
        timed("process, new child process", logic.process, volume)
        outline = timed("process, child already running", logic.process, volume)

        gland = read_volume(outline.labelmap)
        middle = int(np.median(np.nonzero(gland.voxels)[0]))
        curve = application.slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsClosedCurveNode")
        for point in scans.edge_points(gland.image(), middle, scale=1.1):
            curve.AddControlPoint(*point)
        timed("refine", logic.refine, outline, curve)
        scans.paint(outline, middle, erase=True)
        timed("following an edit", outline.update)
        logic.worker.close()
        application.slicer.mrmlScene.Clear(0)

    medians = {name: statistics.median(times) for name, times in seconds.items()}
    for name, times in seconds.items():
        print(f"{name:32} {medians[name]:5.2f} s  ({min(times):.2f} to {max(times):.2f})")
    print(f"{'added by the logic':32} {medians['process, new child process'] - medians['command line']:5.2f} s")


if __name__ == "__main__":
    main()
