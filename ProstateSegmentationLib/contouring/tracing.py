"""The second paper's general tool on arrays: learn a structure from examples, then find it from a start."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from .._shared.arrays import Array, bounding_box, smooth
from ..errors import InputError
from ..imaging.grid import Grid, resample
from ..levelset.evolution import ContourError, evolve
from ..levelset.geometry import signed_distance
from ..levelset.priors import Priors, log_odds
from ..parameters import Parameters
from .score import Patch, Score

#: A structure that is longer than this many pixels, in 2D and in 3D, is traced on a coarser grid.
_LONGEST_PIXELS = {2: 192, 3: 56}
_FEWEST_VOXELS = 12
_SURROUND_PIXELS = 8
_SIZE_FACTOR = 2.5
#: The score must step by this much across the edges of training labels that it has not seen.
_LEAST_CONTRAST = 0.35


@dataclass(frozen=True, eq=False)
class Example:
    """An image with a mask on it: the true one for training, or else the start."""

    image: Array
    mask: Array
    spacing_mm: Array
    #: A signed distance in mm that other slices suggest; either every example has one or none has.
    hint: Array | None = None

    @property
    def grid(self) -> Grid:
        return Grid(self.image.shape, np.asarray(self.spacing_mm, float), np.zeros(self.image.ndim))

    @property
    def extent_mm(self) -> float:
        """The longest side of the mask's bounding box."""
        box = self.grid.crop(bounding_box(self.mask, 0, self.spacing_mm))
        return float(np.multiply(box.shape, box.spacing_mm).max())


@dataclass(frozen=True, eq=False)
class Trace:
    mask: Array
    iterations: int
    #: Reasons to doubt it, as sentences.
    warnings: tuple[str, ...]


class Tracer:
    """Priors for one structure in one modality."""

    def __init__(
        self,
        examples: Sequence[Example],
        spacing_mm: Array,
        parameters: Parameters,
        learned_score: bool = True,
        *,
        one_scan: bool = False,
    ) -> None:
        """Learn, for use on images of about ``spacing_mm``. Without the learned score, I is the intensity.

        ``one_scan`` says that all images are slices of one volume, and so share a scale of intensity.
        """
        self.parameters = parameters
        extent_mm = float(np.median([example.extent_mm for example in examples]))
        self.spacing_mm = np.maximum(spacing_mm, extent_mm / _LONGEST_PIXELS[len(spacing_mm)])
        self._margin_mm = max(0.4 * extent_mm, 3 * _SURROUND_PIXELS * self.spacing_mm.min())
        self._extent_mm = extent_mm
        grids = [self._window(example) for example in examples]
        masks = [resample(e.mask, e.grid, grid) for e, grid in zip(examples, grids, strict=True)]
        if any(min((mask > 0.5).sum(), (mask < 0.5).sum()) < _FEWEST_VOXELS for mask in masks):
            raise InputError(
                f"A training label has under {_FEWEST_VOXELS} voxels inside or outside it; outline the whole structure."
            )
        distances_mm = [signed_distance(0.5 - mask, self.spacing_mm) for mask in masks]
        self._surround_voxels = int(np.median([(phi < self._surround_mm).sum() for phi in distances_mm]))
        self._sizes = [int((mask > 0.5).sum()) for mask in masks]
        self._pieces = max(ndimage.label(mask > 0.5)[1] for mask in masks)
        self._solid = all((ndimage.binary_fill_holes(mask > 0.5) == (mask > 0.5)).all() for mask in masks)

        windows = list(zip(examples, grids, distances_mm, strict=True))
        self._scan_range = np.median([self._intensity_range(*w) for w in windows], axis=0) if one_scan else None
        patches = [self._patch(*window) for window in windows]
        self._score: Score | None
        self._score, images = Score.fit(patches, distances_mm) if learned_score else (None, [p.image for p in patches])
        self._contrast = float(
            np.median([self._edge_contrast(*pair) for pair in zip(images, distances_mm, strict=True)])
        )
        self.priors = Priors.learn(
            [self._as_intensity(image) for image in images],
            masks,
            [self.spacing_mm] * len(masks),
            parameters.level_set_gamma,
            centred=learned_score,
        )

    def appearance(self, start: Example) -> tuple[Array, Array, Grid]:
        """The score or the normalised intensity around a start, the start's signed distance, and their grid."""
        grid = self._window(start)
        level = 0.5 - resample(start.mask, start.grid, grid)
        if not level.min() < 0 < level.max():
            raise InputError("The start is tiny or fills the image; draw it roughly along the structure's edge.")
        phi = signed_distance(level, self.spacing_mm)
        patch = self._patch(start, grid, phi)
        return self._score(patch) if self._score else patch.image, phi, grid

    def trace(self, start: Example) -> Trace:
        """Evolve the example's mask, or raise `ContourError`."""
        image, first, grid = self.appearance(start)
        step, iterations = self.parameters.level_set_step, self.parameters.level_set_iterations
        settled = evolve(
            self._as_intensity(image), first, self.spacing_mm, self.priors, step=step, iterations=iterations
        )
        phi = self._tidied(settled.phi, max(self._pieces, ndimage.label(first < 0)[1]))
        own = start.grid
        corners = own.index(grid.position_mm(np.array([np.zeros(phi.ndim), np.array(phi.shape) - 1])))
        box = tuple(slice(round(low), round(high) + 1) for low, high in np.minimum(corners, np.array(own.shape) - 1).T)
        for axis, part in enumerate(box):
            cuts = [0] * (part.start > 0) + [-1] * (part.stop < own.shape[axis])
            if (phi.take(np.array(cuts, int), axis) < 0).any():
                raise ContourError("The contour leaked far from its start; start it nearer to the structure's edge.")
        mask = np.zeros(own.shape, bool)
        mask[box] = resample(phi, grid, own.crop(box)) < 0
        return Trace(mask, settled.iterations, self._doubts(image, phi))

    @property
    def _surround_mm(self) -> float:
        return _SURROUND_PIXELS * float(self.spacing_mm.min())

    def _as_intensity(self, appearance: Array) -> Array:
        return log_odds(appearance) if self._score else appearance

    def _window(self, example: Example) -> Grid:
        """A grid around the mask, with room for a small start to grow to the structure's size."""
        margin_mm = self._margin_mm + max(self._extent_mm - example.extent_mm, 0) / 2
        part = example.grid.crop(bounding_box(example.mask, margin_mm, example.spacing_mm))
        steps = (np.array(part.shape) - 1) * part.spacing_mm / self.spacing_mm
        return Grid(tuple(int(n) + 1 for n in np.ceil(steps - 1e-3)), self.spacing_mm, part.start_mm)

    def _patch(self, example: Example, grid: Grid, phi: Array) -> Patch:
        low, high = self._intensity_range(example, grid, phi) if self._scan_range is None else self._scan_range
        image = np.clip((resample(example.image, example.grid, grid) - low) / (high - low), -2, 3).astype(np.float32)
        hint = None if example.hint is None else resample(example.hint, example.grid, grid)
        return Patch(image, self.spacing_mm, hint)

    def _intensity_range(self, example: Example, grid: Grid, phi: Array) -> tuple[float, float]:
        """Dark and bright in and around the mask; scaling by them makes gain and offset irrelevant."""
        # A start that lies well inside the structure must still see some of the background.
        reach_mm = max(self._surround_mm, np.quantile(phi, min(self._surround_voxels / phi.size, 1)))
        blurred = smooth(resample(example.image, example.grid, grid), self.spacing_mm.min(), self.spacing_mm)
        for percentiles in ((5, 95), (0, 100)):
            low, high = np.percentile(blurred[phi <= reach_mm], percentiles)
            if high - low > 1e-5 * abs(high):
                return low, high
        raise InputError("An image is blank around its label or start; check that they belong together.")

    def _tidied(self, phi: Array, most_pieces: int) -> Array:
        """Without more pieces than the examples or the start have, and without holes unless an example has one."""
        pieces = ndimage.label(phi < 0)[0]
        kept = np.isin(pieces, 1 + np.argsort(-np.bincount(pieces.ravel())[1:], kind="stable")[:most_pieces])
        kept = ndimage.binary_fill_holes(kept) if self._solid else kept
        return np.where(kept == (phi < 0), phi, np.where(kept, -1, 1) * self._surround_mm)

    def _edge_contrast(self, image: Array, phi: Array) -> float:
        near = np.abs(phi) < max(self._surround_mm / 2, self.spacing_mm.max())
        return float(image[near & (phi < 0)].mean() - image[near & (phi >= 0)].mean())

    def _doubts(self, image: Array, phi: Array) -> tuple[str, ...]:
        doubts = []
        size = (phi < 0).sum()
        if not min(self._sizes) / _SIZE_FACTOR <= size <= max(self._sizes) * _SIZE_FACTOR:
            doubts.append(
                f"The result is {size / np.median(self._sizes):.2g} times the usual size of the training labels."
            )
        if self._edge_contrast(image, phi) * self._contrast < 0.5 * self._contrast**2:
            doubts.append("The result's edge is much fainter than the edges of the training labels.")
        if self._score and self._contrast < _LEAST_CONTRAST:
            doubts.append("The training images barely show the edges of their labels, so the result is unreliable.")
        return tuple(doubts)
