"""The learned terms of equation 28: how intensity goes with distance, and which curvatures occur."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from .._shared.arrays import Array
from ..errors import InputError
from .density import SvmDensity
from .geometry import Stencil, signed_distance

SAMPLES = 500
#: Lengths are in pixels, the smallest spacing of the grid.
_IMAGE_BAND = 8
_CURVATURE_BAND = 1.5
_CURVATURE_BLUR = 0.06
_TABLE_SIZE = 65
_ODDS_FLOOR = 0.01


@dataclass(frozen=True, eq=False)
class Priors:
    """P(I, φ) and P(k), with the samples that they were fitted to. φ and 1 / k are in pixels."""

    gamma: float
    #: Whether I is the `log_odds` of a likelihood. Then inside and outside are treated alike, about even odds.
    centred: bool
    image_samples: Array
    curvature_samples: Array
    image: SvmDensity
    curvature: SvmDensity

    @classmethod
    def fit(cls, image_samples: Array, curvature_samples: Array, gamma: float, centred: bool) -> "Priors":
        densities = (SvmDensity.fit(samples, gamma) for samples in (image_samples, curvature_samples))
        return cls(gamma, centred, image_samples, curvature_samples, *densities)

    @classmethod
    def learn(
        cls,
        images: Sequence[Array],
        masks: Sequence[Array],
        spacings_mm: Sequence[Array],
        gamma: float,
        *,
        centred: bool,
    ) -> "Priors":
        """Learn from 2D or 3D images and their masks (0 to 1)."""
        pairs, curvatures = [], []
        for image, mask, spacing_mm in zip(images, masks, spacings_mm, strict=True):
            level, pixel_mm = 0.5 - np.asarray(mask, np.float32), float(min(spacing_mm))
            if not level.min() < 0 < level.max():
                raise InputError("A training label is empty or fills its image; outline the structure in it.")
            phi = signed_distance(level, spacing_mm, 2 * _IMAGE_BAND * pixel_mm)
            band = np.abs(phi) < _IMAGE_BAND * pixel_mm
            pairs.append(np.column_stack([image[band], phi[band] / pixel_mm]))
            curvatures.append(Stencil.band(phi, _CURVATURE_BAND * pixel_mm, spacing_mm).curvature(phi) * pixel_mm)
        return cls.fit(
            _even_in_distance(np.concatenate(pairs)), _quantiles(np.concatenate(curvatures), SAMPLES), gamma, centred
        )

    def with_gamma(self, gamma: float) -> "Priors":
        return (
            self if gamma == self.gamma else self.fit(self.image_samples, self.curvature_samples, gamma, self.centred)
        )

    def as_arrays(self) -> dict[str, Array]:
        arrays = {
            name: np.asarray(getattr(self, name)) for name in ("gamma", "centred", "image_samples", "curvature_samples")
        }
        for term in ("image", "curvature"):
            arrays |= {f"{term}_{name}": value for name, value in vars(getattr(self, term)).items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Priors":
        densities = (
            SvmDensity(*(arrays[f"{term}_{name}"] for name in ("centres", "weights", "sharpness")))
            for term in ("image", "curvature")
        )
        return cls(
            arrays["gamma"].item(),
            arrays["centred"].item(),
            arrays["image_samples"],
            arrays["curvature_samples"],
            *densities,
        )

    def image_force(self, intensity: Array, phi: Array) -> Array:
        """d/dφ log P(I, φ). Intensities beyond those seen in training count as the nearest seen."""
        axes, table = self._image_table
        where = [
            np.interp(values, ends, [0, _TABLE_SIZE - 1]) for values, ends in zip((intensity, phi), axes, strict=True)
        ]
        return np.asarray(ndimage.map_coordinates(table, where, order=1, mode="nearest"))

    def curvature_force(self, curvature: Array) -> Array:
        """d/dφ log P(k), scaled to at most 1. At its own size it is a hundred times the image term."""
        return np.asarray(np.interp(curvature, *self._curvature_table))

    @cached_property
    def _image_table(self) -> tuple[Array, Array]:
        ends = np.column_stack([self.image_samples.min(0), self.image_samples.max(0)])
        if self.centred:
            ends = np.abs(ends).max(1, keepdims=True) * (-1, 1)
        nodes = np.stack(np.meshgrid(*(np.linspace(low, high, _TABLE_SIZE) for low, high in ends), indexing="ij"), -1)
        table = self.image.log_gradient(nodes)[:, 1].reshape(_TABLE_SIZE, _TABLE_SIZE)
        # A dozen support vectors place the edge only roughly, which would bias every volume.
        return ends, (table - table[::-1, ::-1]) / 2 if self.centred else table

    @cached_property
    def _curvature_table(self) -> tuple[Array, Array]:
        nodes = np.linspace(-1, 1, 801)
        # Blurring bounds the slope, which would make the contour ring where all examples curve alike.
        score = ndimage.gaussian_filter1d(
            self.curvature.log_gradient(nodes)[:, 0], _CURVATURE_BLUR / (nodes[1] - nodes[0])
        )
        # Raising φ at a point lowers the curvature there, hence the sign.
        return nodes, -score / np.abs(score).max()


def log_odds(likelihood: Array) -> Array:
    """A likelihood as the intensity I. It then falls about linearly with φ, where the likelihood saturates."""
    return np.asarray(np.log((likelihood + _ODDS_FLOOR) / (1 + _ODDS_FLOOR - likelihood)))


def _quantiles(values: Array, count: int) -> Array:
    return np.asarray(np.quantile(values, (np.arange(count) + 0.5) / count))


def _even_in_distance(pairs: Array) -> Array:
    """(I, φ) samples with equal weight for each unit of φ, so that the longer outer contours do not pull.

    They are spread evenly over each unit's intensities, since 500 random ones would shift the edge.
    """
    layers = np.floor(pairs[:, 1])
    present = np.unique(layers)
    count = SAMPLES // len(present)
    chosen = []
    for layer in present:
        members = pairs[layers == layer]
        ranks = ((np.arange(count) + 0.5) / count * len(members)).astype(int)
        chosen.append(members[np.argsort(members[:, 0], kind="stable")[ranks]])
    return np.concatenate(chosen)
