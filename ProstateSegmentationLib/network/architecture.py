"""The layers of the appearance model, written once for prediction (NumPy) and training (PyTorch).

It is a small U-shaped convolutional network. Each 2 x 2 square of in-plane voxels is folded into
channels on the way in and unfolded on the way out, so no layer runs at full resolution.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from .._shared.arrays import Array

T = TypeVar("T")
Factors = tuple[int, int, int]

CLASSES = 3  # background, peripheral zone, transition zone
_FLAT, _CUBE = (1, 3, 3), (3, 3, 3)
#: Name: kernel, channels in, channels out. Every layer but the head is followed by a rectifier.
LAYERS: dict[str, tuple[Factors, int, int]] = {
    "stem": (_FLAT, 8, 24),
    "down1": (_FLAT, 24, 24),
    "down2a": (_CUBE, 24, 40),
    "down2b": (_FLAT, 40, 40),
    "down3a": (_CUBE, 40, 64),
    "down3b": (_CUBE, 64, 64),
    "bottom1": (_CUBE, 64, 80),
    "bottom2": (_CUBE, 80, 64),
    "up3": (_CUBE, 64, 40),
    "up2": (_CUBE, 40, 24),
    "up1": (_FLAT, 24, 24),
    "head": (_FLAT, 24, 4 * CLASSES),
}
#: A layer's name; "merge"; or three factors to shrink by, which keeps the finer map for the next "merge".
Steps = Sequence[str | Sequence[int]]
#: The network of every library file that names no architecture. Never change it; change `STEPS`.
# fmt: off
FIRST_STEPS: Steps = (
    "stem", "down1", (1, 2, 2), "down2a", "down2b", (2, 2, 2), "down3a", "down3b", (2, 2, 2), "bottom1", "bottom2",
    "merge", "up3", "merge", "up2", "merge", "up1", "head",
)
# fmt: on
#: The network that is trained today.
STEPS = FIRST_STEPS


def forward(
    steps: Steps,
    x: T,
    layer: Callable[[str, T], T],
    shrink: Callable[[T, Sequence[int]], T],
    merge: Callable[[T, T], T],
) -> T:
    """Run the steps. ``shrink`` takes block maxima; ``merge`` enlarges a coarse map and adds a fine one."""
    finer: list[T] = []
    for step in steps:
        if step == "merge":
            x = merge(x, finer.pop())
        elif isinstance(step, str):
            x = layer(step, x)
        else:
            finer.append(x)
            x = shrink(x, step)
    return x


def orthogonalised(x: Any) -> Any:
    """A wide matrix of unit norm, with its singular values brought near 1: the Muon optimiser's Newton-Schulz steps."""
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
    return x


def fold(volume: Array) -> Array:
    """(z, y, x, c) to (z, y / 2, x / 2, 4 c)."""
    z, y, x, channels = volume.shape
    squares = volume.reshape(z, y // 2, 2, x // 2, 2, channels).transpose(0, 1, 3, 2, 4, 5)
    return squares.reshape(z, y // 2, x // 2, 4 * channels)


def unfold(volume: Array) -> Array:
    """The inverse of `fold`."""
    z, y, x, channels = volume.shape
    return volume.reshape(z, y, x, 2, 2, channels // 4).transpose(0, 1, 3, 2, 4, 5).reshape(z, 2 * y, 2 * x, -1)


def encode(image: Array, valid: Array) -> Array:
    """The network's input for a normalised image: zero wherever nothing was scanned."""
    return fold(np.stack([(image - 0.5) * 3.5 * valid, valid], axis=-1).astype(np.float32))
