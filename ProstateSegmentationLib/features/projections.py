"""Learning the projections of the signature from labelled scans, and applying them."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from .._shared.arrays import Array, smooth
from ..errors import InputError
from . import sda, signature

_SAMPLES_PER_CLASS = 4000
_SHRINKAGE = 15.0
_MOST_ROWS = 64
_CONSTANT = 0.5


def learn(images: Sequence[Array], glands: Sequence[Array], spacings_mm: Sequence[Array]) -> dict[str, Array]:
    """Learn the projections of the signature from labelled scans (Algorithm 1).

    Parameters
    ----------
    images
        Normalised scans on the working grid, each (z, y, x).
    glands
        Their labels, 0 to 1.
    spacings_mm
        Their voxel sizes.

    Returns
    -------
    ``mean``, the mean signature, and the (components, signature) matrices ``sda``, ``lda`` and ``principal``.
    """
    classes = _draw(images, glands, spacings_mm)
    mean = np.concatenate(classes).mean(0)
    nearness = signature.nearness()
    classes = [(samples - mean) * nearness for samples in classes]
    centred = np.concatenate(classes)
    # Signatures are highly redundant, so the analysis runs in the span that holds their variance.
    variances, axes = np.linalg.eigh((centred.T @ centred).astype(float))
    basis = axes[:, variances >= 1e-5 * variances[-1]][:, ::-1].astype(np.float32)
    classes = [samples @ basis for samples in classes]
    whole = [np.zeros(len(samples), int) for samples in classes]
    matrices = {
        "sda": sda.discriminants(classes, [sda.subclasses(samples) for samples in classes], _SHRINKAGE) @ basis.T,
        "lda": sda.discriminants(classes, whole, _SHRINKAGE) @ basis.T,
        "principal": basis.T[: sda.leading_count(variances[::-1])],
    }
    model = {"mean": mean}
    for name, matrix in matrices.items():
        rows = matrix[:_MOST_ROWS].astype(np.float32)
        # Projected signatures get a root mean square length of one.
        model[name] = nearness * rows / (np.linalg.norm(centred @ rows.T) / len(centred) ** 0.5 + np.float32(1e-6))
    return model


def describer(model: Mapping[str, Array], name: str, shape: Sequence[int]) -> Callable[[Array], Array]:
    """Prepare to project the signatures of images of one shape.

    They have unit length, which removes contrast and sets the scale of λ and the group weight.
    One constant component keeps a flat patch from being blown up into noise.

    Parameters
    ----------
    model
        What `learn` returned.
    name
        Which of its matrices to use.
    shape
        That of the images to describe.

    Returns
    -------
    A function from a normalised image to its signatures, (z, y, x, components).
    """
    # A row of zeros makes room for the constant component.
    matrix = np.pad(model[name], [(0, 1), (0, 0)])
    project, shift = signature.projector(matrix, shape), -matrix @ model["mean"]
    shift[-1] = _CONSTANT

    def describe(image: Array) -> Array:
        projected = project(image)
        projected += shift
        projected /= np.sqrt(np.einsum("...d,...d->...", projected, projected))[..., None]
        return projected

    return describe


def _draw(images: Sequence[Array], glands: Sequence[Array], spacings_mm: Sequence[Array]) -> list[Array]:
    """Signatures from just outside and just inside the glands, half of them mirrored left to right."""
    random = np.random.default_rng(0)
    count = -(-_SAMPLES_PER_CLASS // (2 * len(images)))
    classes: list[list[Array]] = [[], []]
    for image, gland, spacing_mm in zip(images, glands, spacings_mm, strict=True):
        inside = gland > 0.5
        near = np.abs(smooth(inside, 2.5, spacing_mm) - 0.5) < 0.47
        for samples, side in zip(classes, (near & ~inside, near & inside), strict=True):
            for step in (1, -1):
                voxels = random.permutation(np.argwhere(side[..., ::step]))[:count]
                samples.append(signature.signatures(np.asarray(image[..., ::step], np.float32), voxels))
    drawn = [random.permutation(np.concatenate(samples)) for samples in classes]
    if min(map(len, drawn)) < 2:
        raise InputError("The labels show no edge between gland and background; check that they outline the gland.")
    return drawn
