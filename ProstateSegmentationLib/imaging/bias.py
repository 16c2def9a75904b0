"""The paper's preparation: bias correction by N4, the successor of N3, then histogram equalisation."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array
from .intensity import equalise

_FIT_MM = 6.0
_ITERATIONS = [30, 10]
# The expected spread of the log shading. At N4's own 0.15, a surface coil's shading is left in place.
_SPREAD = 1.0
_THREADS_LOCK = threading.Lock()


@contextmanager
def _one_thread() -> Iterator[None]:
    """Threads would sum in an order that depends on the machine, and N4's inner filters heed only the global count."""
    with _THREADS_LOCK:
        count = sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
        try:
            yield
        finally:
            sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(count)


def _as_image(volume: Array, spacing_mm: Array, dtype: type = np.float32) -> sitk.Image:
    """A (z, y, x) volume as an image with its first voxel at the origin."""
    image = sitk.GetImageFromArray(np.ascontiguousarray(volume, dtype))
    image.SetSpacing([float(step) for step in spacing_mm[::-1]])
    return image


@_one_thread()
def correct_bias(image: Array, spacing_mm: Array) -> Array:
    """The image, less its offset, over N4's estimate of the coil shading."""
    signal = image - image.min()
    if not signal.any() or min(image.shape) < 2:
        return np.asarray(signal, np.float32)
    signal = signal / signal.mean()
    full = _as_image(signal, spacing_mm)
    # N4 fits logarithms, which air and signal voids would dominate.
    tissue = _as_image(signal > 0.1, spacing_mm, np.uint8)
    shrink = [max(min(round(_FIT_MM / s), n // 4), 1) for s, n in zip(full.GetSpacing(), full.GetSize(), strict=True)]
    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.SetMaximumNumberOfIterations(_ITERATIONS)
    n4.SetBiasFieldFullWidthAtHalfMaximum(_SPREAD)
    n4.SetConvergenceThreshold(1e-4)
    n4.Execute(sitk.Shrink(full, shrink), sitk.Shrink(tissue, shrink))
    return np.asarray(signal / np.exp(sitk.GetArrayFromImage(n4.GetLogBiasFieldAsImage(full))), np.float32)


def prepare_as_published(image: Array, spacing_mm: Array) -> Array:
    """Correct the bias, then equalise the histogram.

    Parameters
    ----------
    image
        (z, y, x), at any scale and offset.
    spacing_mm
        The voxel size along (z, y, x).

    Returns
    -------
    Float32 values spread evenly from 0 to 1.
    """
    return equalise(correct_bias(image, spacing_mm))
