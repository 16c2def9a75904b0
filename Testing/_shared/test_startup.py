import subprocess
import sys
from pathlib import Path

PROGRAM = """
import sys
from ProstateSegmentationLib._shared.startup import defer_unused_numpy_modules
defer_unused_numpy_modules()
import numpy as np, scipy.fft, scipy.ndimage
assert "numpy.f2py.crackfortran" not in sys.modules
from numpy.polynomial import Polynomial
np.testing.assert_equal(Polynomial([1, 2])(3), 7)
"""


def test_deferred_modules_stay_unloaded_and_still_work():
    subprocess.run([sys.executable, "-c", PROGRAM], cwd=Path(__file__).parents[2], check=True)
