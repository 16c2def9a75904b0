"""A learned score of how much a voxel looks like the structure, as the level set's intensity I."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._shared.arrays import Array, smooth
from ..levelset.geometry import Stencil

#: Lengths are in pixels, the smallest spacing of the grid.
_SCALES = (1, 2, 4, 8)
_CONTEXT = ((1, 3), (2, 7), (4, 14), (8, 28))
_FOLDS = 3
_SAMPLES = 24_000
_NEAR = 8
_BLOCK = 12
#: Hints are blurred by a pixel and some are hidden, so that the trees still look at the image.
_HINT_HIDDEN_EVERY = 4
#: A new image is normalised around a rough start, not around its true label.
_NORMALISATION_ERROR = 0.12


@dataclass(frozen=True, eq=False)
class Patch:
    """Part of an image, with its intensities normalised."""

    image: Array
    spacing_mm: Array
    #: What other slices suggest: a signed distance in mm, and NaN where they cannot tell.
    hint: Array | None = None

    def features(self, flat: Array, gain: Array | float = 1.0, offset: Array | float = 0.0) -> Array:
        """(n, features) at flat indices: blurs, their slopes, the local contrast, and blurs some way off.

        ``gain`` and ``offset`` give them as if the image had been normalised a little differently.
        """
        pixel_mm = float(self.spacing_mm.min())
        stencil = Stencil(flat, self.image.shape, self.spacing_mm)
        blurs = {scale: smooth(self.image, scale * pixel_mm, self.spacing_mm) for scale in _SCALES}
        levels, differences = [self.image.take(flat)], []
        for scale, blur in blurs.items():
            behind, centre, ahead = stencil.neighbours(blur)
            levels.append(centre)
            differences += [*(ahead - behind), (ahead + behind - 2 * centre).sum(0)]
            if scale <= 2:
                differences.append(smooth(np.abs(self.image - blur), 2 * scale * pixel_mm, self.spacing_mm).take(flat))
        for scale, reach in _CONTEXT:
            steps = np.diag(np.ceil(reach * pixel_mm / self.spacing_mm).astype(int))
            for step in (*steps, *-steps):
                there = np.ravel_multi_index(tuple(stencil.index + step[:, None]), self.image.shape, mode="clip")
                levels.append(blurs[scale].take(there))
        columns = [*((np.array(levels) - 0.5) * gain + offset), *(np.array(differences) * gain)]
        if self.hint is not None:
            columns.append(self.hint.take(flat))
        return np.column_stack(columns)


@dataclass(frozen=True, eq=False)
class Score:
    """The mean likelihood of boosted trees, one set for each fold of the training data."""

    classifiers: Sequence[Any]

    @classmethod
    def fit(cls, patches: Sequence[Patch], distances_mm: Sequence[Array]) -> tuple["Score", list[Array]]:
        """The score, and near each training edge the values that it gives when it has not seen that place.

        Priors learned from those values expect the mistakes that the score will make on a new image.
        """
        from sklearn.ensemble import HistGradientBoostingClassifier

        random = np.random.default_rng(0)
        folds = [_folds(patch, number, len(patches)) for number, patch in enumerate(patches)]
        parts = []
        for patch, phi, fold in zip(patches, distances_mm, folds, strict=True):
            chosen = _samples(phi / patch.spacing_mm.min(), _SAMPLES // len(patches), random)
            gain, offset = random.normal([[1], [0]], _NORMALISATION_ERROR, (2, len(chosen)))
            parts.append((patch.features(chosen, gain, offset), phi.take(chosen) < 0, fold.take(chosen)))
        features, inside, fold_of = (np.concatenate(part) for part in zip(*parts, strict=True))
        if patches[0].hint is not None:
            features[:, -1] += random.normal(0, patches[0].spacing_mm.min(), len(features))
            features[::_HINT_HIDDEN_EVERY, -1] = np.nan
        classifiers = [
            HistGradientBoostingClassifier(
                learning_rate=0.2, max_iter=40, max_leaf_nodes=24, max_bins=63, early_stopping=False, random_state=0
            ).fit(features[fold_of != fold], inside[fold_of != fold])
            for fold in range(_FOLDS)
        ]
        unseen = []
        for patch, phi, fold in zip(patches, distances_mm, folds, strict=True):
            near = np.flatnonzero(np.abs(phi) < _NEAR * patch.spacing_mm.min())
            features, values = patch.features(near), (phi < 0).astype(np.float32)
            for number in np.unique(fold.take(near)):
                held_out = fold.take(near) == number
                values.flat[near[held_out]] = classifiers[number].predict_proba(features[held_out])[:, 1]
            unseen.append(values)
        return cls(classifiers), unseen

    def __call__(self, patch: Patch) -> Array:
        """The likelihood at every voxel."""
        pieces = np.array_split(np.arange(patch.image.size), 1 + patch.image.size // 500_000)
        values = [
            np.mean([classifier.predict_proba(features)[:, 1] for classifier in self.classifiers], axis=0)
            for features in map(patch.features, pieces)
        ]
        return np.concatenate(values).astype(np.float32).reshape(patch.image.shape)


def _folds(patch: Patch, number: int, count: int) -> Array:
    """Each voxel's fold: whole images where there are enough, and otherwise blocks."""
    if count >= _FOLDS:
        return np.full(patch.image.shape, number % _FOLDS, np.int8)
    sides = np.minimum(_BLOCK * patch.spacing_mm.min() / patch.spacing_mm, np.array(patch.image.shape) / 8)
    blocks = sum(np.ix_(*(np.arange(length) // sides[axis] for axis, length in enumerate(patch.image.shape))))
    return np.asarray(blocks % _FOLDS, np.int8)


def _samples(phi: Array, count: int, random: np.random.Generator) -> Array:
    """Flat indices: most from near the edge, where the score matters most, and some from far inside and outside."""
    zones = ((np.abs(phi) < _NEAR, 0.6), (phi <= -_NEAR, 0.2), (phi >= _NEAR, 0.2))
    return np.concatenate([random.permutation(np.flatnonzero(zone))[: int(share * count)] for zone, share in zones])
