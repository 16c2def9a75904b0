"""Finding the gland anywhere in the field of view, and ranking atlases, on coarse descriptors."""

import numpy as np
from scipy import fft, ndimage

from .._shared.arrays import Array, pool
from ..imaging.grid import Grid, coverage, grid_around, resample
from ..imaging.intensity import normalise
from .descriptor import describe

_SAMPLING_MM = np.array([6.0, 2.5, 2.5])
_POOLING = (1, 2, 2)
_CELL_MM = _SAMPLING_MM * _POOLING
_THUMBNAIL = (11, 21, 21)
_WINDOW = np.exp(
    -1.2 * (np.array(np.meshgrid(*(np.linspace(-1, 1, n) for n in _THUMBNAIL), indexing="ij")) ** 2).sum(0)
)


def _cells(voxels: Array, scan: Grid, grid: Grid) -> Array:
    """Pooled descriptors about their mean, and zero where nothing was scanned."""
    valid = coverage(scan, grid)
    cells = pool(describe(normalise(resample(voxels, scan, grid), grid.spacing_mm, valid)), _POOLING)
    scanned = pool(valid, _POOLING) > 0.4
    return np.asarray((cells - cells[scanned].mean(axis=0)) * scanned[..., None])


def thumbnail(voxels: Array, scan: Grid, centre_mm: Array) -> Array:
    """A small summary of the anatomy around a point.

    Parameters
    ----------
    voxels, scan
        An upright scan and its grid.
    centre_mm
        The point on that grid.

    Returns
    -------
    (11, 21, 21, channels): mean descriptors in cells of 6 x 5 x 5 mm.
    """
    shape = np.multiply(_THUMBNAIL, _POOLING)
    return _cells(voxels, scan, Grid(tuple(shape), _SAMPLING_MM, centre_mm - (shape - 1) / 2 * _SAMPLING_MM))


def likeness(thumbnails: Array, others: Array) -> Array:
    """The correlation of each thumbnail (rows) with each of a few others (columns), weighted towards the centre."""
    weights = np.sqrt(_WINDOW[..., None], dtype=np.float32)

    def unit(thumbnail: Array) -> Array:
        weighted = (thumbnail * weights).ravel()
        return np.asarray(weighted / (np.linalg.norm(weighted) + np.float32(1e-6)))

    columns = np.stack([unit(other) for other in others])
    return np.array([columns @ unit(thumbnail) for thumbnail in thumbnails])


def best_places(voxels: Array, scan: Grid, model: Array, count: int) -> list[tuple[Array, float]]:
    """The places in a scan that are most like a thumbnail.

    Parameters
    ----------
    voxels, scan
        An upright scan and its grid.
    model
        A `thumbnail`, or the mean of several.
    count
        The most places to return.

    Returns
    -------
    Each place's position on ``scan`` in mm, and its correlation; best first.
    """
    grid = grid_around(scan.centre_mm, 2 * scan.spacing_mm * scan.shape, _SAMPLING_MM, scan)
    cells = _cells(voxels, scan, grid)
    size = [fft.next_fast_len(n + m // 2, real=True) for n, m in zip(cells.shape, _THUMBNAIL, strict=False)]
    size = [max(pair) for pair in zip(size, _THUMBNAIL, strict=True)]

    def correlate(volume: Array, kernel: Array) -> Array:
        spectra = fft.rfftn(volume, size, axes=(0, 1, 2)) * fft.rfftn(kernel, size, axes=(0, 1, 2)).conj()
        centred = np.roll(fft.irfftn(spectra.sum(axis=-1), size), np.array(_THUMBNAIL) // 2, axis=(0, 1, 2))
        return np.asarray(centred[tuple(map(slice, cells.shape[:3]))])

    window = _WINDOW[..., None].astype(np.float32)
    energy = np.maximum(correlate((cells**2).sum(axis=-1, keepdims=True), window), 0)
    scores = correlate(cells, model * window) / np.sqrt(
        (energy + 0.05 * energy.max()) * (model**2 * window).sum() + 1e-9
    )
    peaks = np.argwhere(scores == ndimage.maximum_filter(scores, (7, 9, 9)))
    peaks = peaks[np.argsort(-scores[tuple(peaks.T)], kind="stable")[:count]]
    first_mm = grid.position_mm((np.array(_POOLING) - 1) / 2)
    return [(first_mm + peak * _CELL_MM, float(scores[tuple(peak)])) for peak in peaks]
