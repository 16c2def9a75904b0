"""Finding candidate atlas voxels, and propagating their labels with given weights (equation 5)."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from .._shared.arrays import Array
from .._shared.threads import map_threads

# Signature components gathered at once: few enough to stay in the processor's cache.
_GATHERED = 2**18


@dataclass(frozen=True)
class Candidates:
    """For n target voxels, the k best voxels of each atlas."""

    #: The target voxels, (n, 3), and their signatures, (n, components).
    voxels: Array
    targets: Array
    #: The candidates' voxels, (n, atlases, k, 3), and signatures, (n, atlases, k, components).
    sources: Array
    signatures: Array

    def labels(self, atlas_glands: Array) -> Array:
        """The candidates' labels, (n, atlases, k)."""
        return np.asarray(atlas_glands[np.arange(len(atlas_glands))[:, None], *np.moveaxis(self.sources, -1, 0)])


def window_offsets(window: int, spacing_mm: Array) -> Array:
    """The (m, 3) offsets in a window ``window`` voxels wide, and about as many millimetres high."""
    radii = np.round(window // 2 * spacing_mm[-1] / np.asarray(spacing_mm)).astype(int)
    return np.array(list(product(*(range(-r, r + 1) for r in radii))))


def find_candidates(
    describe: Callable[[Array], Array],
    own: Array,
    atlas_images: Array,
    voxels: Array,
    offsets: Array,
    penalties: Array,
    count: int,
) -> Candidates:
    """The ``count`` voxels of each atlas with the least squared signature distance plus offset penalty.

    Parameters
    ----------
    describe
        Turns an image into signatures, (z, y, x, components).
    own
        The scan's signatures.
    atlas_images
        (atlases, z, y, x).
    voxels
        (n, 3) indices to find candidates for.
    offsets, penalties
        The (m, 3) window, and what each of its offsets adds to the squared distance.
    count
        How many candidates each atlas offers.
    """
    targets, shape = own[*voxels.T], own.shape[:3]
    count = min(count, len(offsets))
    places = np.zeros((len(voxels), len(offsets)), np.int32)
    within = np.ones(places.shape, bool)
    for axis, length in enumerate(shape):
        index = np.add.outer(voxels[:, axis], offsets[:, axis], dtype=np.int32)
        within &= (index >= 0) & (index < length)
        places = places * length + np.clip(index, 0, length - 1)
    fixed = np.where(within, np.asarray(penalties, np.float32), np.float32(np.inf))
    step = max(_GATHERED // (len(offsets) * targets.shape[1]), 1)
    sources = np.empty((len(voxels), len(atlas_images), count, 3), np.int16)
    signatures = np.empty((*sources.shape[:3], targets.shape[1]), np.float32)

    def search(atlas: int) -> None:
        flat = describe(atlas_images[atlas]).reshape(-1, own.shape[3])
        squares = np.einsum("nd,nd->n", flat, flat)
        best = np.empty((len(voxels), count), np.int32)
        for start in range(0, len(voxels), step):
            part = slice(start, start + step)
            products = (flat.take(places[part], 0) @ targets[part, :, None])[..., 0]
            cost = fixed[part] + squares.take(places[part]) - 2 * products
            best[part] = np.take_along_axis(places[part], np.argpartition(cost, count - 1)[:, :count], 1)
        sources[:, atlas], signatures[:, atlas] = np.stack(np.unravel_index(best, shape), -1), flat[best]

    map_threads(search, range(len(atlas_images)))
    return Candidates(voxels, targets, sources, signatures)


def propagate(candidates: Candidates, weights: Array, atlas_glands: Array, radius: int, fallback: Array) -> Array:
    """Equation 5, where each candidate also passes on the labels within ``radius`` voxels in its slice.

    Parameters
    ----------
    candidates, weights
        From `find_candidates`, and their (n, atlases, k) weights.
    atlas_glands
        (atlases, z, y, x), 0 to 1.
    radius
        In voxels. Overlapping estimates are averaged under a tent.
    fallback
        (z, y, x): the likelihood where no weight arrives.

    Returns
    -------
    The gland's likelihood, (z, y, x).
    """
    margins = [(0, 0), (radius, radius), (radius, radius)]
    glands = np.pad(atlas_glands, [(0, 0), *margins], "edge")
    row, atlas, rank = np.nonzero(weights)
    share = weights[row, atlas, rank] / weights.sum((1, 2))[row]
    corners = np.ravel_multi_index((atlas, *candidates.sources[row, atlas, rank].T), glands.shape)
    solved = weights.any((1, 2))
    total, mass = np.zeros((2, *glands.shape[1:]), np.float32)
    for y, x in product(range(2 * radius + 1), repeat=2):
        tent = (radius + 1 - abs(y - radius)) * (radius + 1 - abs(x - radius))
        where = tuple((candidates.voxels + np.array([0, y, x])).T)
        total[where] += tent * np.bincount(row, share * glands.take(corners + y * glands.shape[3] + x), len(weights))
        mass[where] += tent * solved
    inner = (slice(None), *(slice(radius, radius + n) for n in fallback.shape[1:]))
    return np.divide(total[inner], mass[inner], out=fallback.astype(np.float32), where=mass[inner] > 0)
