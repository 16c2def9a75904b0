"""ITK crashes now and then if a process's first two filters run at once."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
import sys, threading
import numpy as np, SimpleITK

threads = []
def note(frame, event, function):
    if event == "c_call" and function.__name__.endswith(("Cast", "_Execute", "ipaste")):
        threads.append(threading.current_thread())
sys.setprofile(note)
threading.setprofile(note)

from ProstateSegmentationLib.imaging.compressed import CompressedImage

mask = CompressedImage.of(SimpleITK.GetImageFromArray(np.ones((3, 4, 5), np.uint8)))
other = threading.Thread(target=mask.image)
other.start()
other.join()
assert threads[0] is threading.main_thread() and threads[-1] is other
"""


def test_a_filter_has_run_before_any_thread_can_use_the_library():
    subprocess.run([sys.executable, "-c", PROGRAM], cwd=Path(__file__).parents[2], check=True)
