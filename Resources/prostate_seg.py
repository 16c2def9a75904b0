"""Segment or measure one scan, or segment a folder, in 3D Slicer, without a window.

Slicer --no-splash --no-main-window --python-script prostate_seg.py -- segment SCAN -o GLAND [--scene FILE.mrb]
Slicer --no-splash --no-main-window --python-script prostate_seg.py -- measure SCAN OUTLINE [--scene FILE.mrb]
Slicer --no-splash --no-main-window --python-script prostate_seg.py -- batch FOLDER -o DIR [--scenes]

Where there is no display, set QT_QPA_PLATFORM=offscreen.
On Windows, end the line with ` 2>&1 | more`, or Slicer shows nothing of what is printed.
The other options are those of `prostate-seg`. Slicer reads this file in the system's encoding: keep it ASCII.
"""

import sys
import traceback
from pathlib import Path


def run() -> int:
    # A built package has everything one folder up. A checkout has the module's code in a folder of its own.
    root = Path(__file__).resolve().parents[1]
    sys.path[:0] = [str(folder) for folder in (root, root / "ProstateSegmentation") if folder.is_dir()]
    try:
        from ProstateSegmentationSlicer.headless import main

        return main(sys.argv[1:])
    except Exception:
        traceback.print_exc()
        return 1


# Slicer keeps running after a script, even one that fails, unless the script exits.
if __name__ == "__main__":
    sys.exit(run())
