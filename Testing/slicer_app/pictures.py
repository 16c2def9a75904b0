"""Redraw the tutorial's pictures in the Slicer of PROSTATE_SEG_SLICER: python -m Testing.slicer_app.pictures"""

import sys
import tempfile
from pathlib import Path

from PIL import Image

from . import launch

NAMES = ("start", "result", "correct", "lesion", "export")


def main():
    with tempfile.TemporaryDirectory() as folder:
        code, output = launch.run("scenarios.tutorial.test_the_tutorial", folder)
        if code:
            sys.exit(output)
        for name in NAMES:
            picture = Image.open(next(Path(folder).glob(f"run-*/{name}.png"))).convert("RGB")
            picture.save(launch.HERE.parents[1] / "Resources" / "Screenshots" / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main()
