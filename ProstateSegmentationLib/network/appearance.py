"""The appearance model: a likelihood of gland and zones from the image alone, in NumPy."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._shared.arrays import Array
from .._shared.threads import map_threads
from .architecture import Steps, encode, forward, unfold

# Few enough for their windows to stay in the processor's cache.
_PIXELS_AT_ONCE = 1600


def _convolve(x: Array, kernel: Array) -> Array:
    """Zero-padded correlation of (z, y, x, in) with (z, y, x, in, out).

    Windows are gathered within a slice only. One matrix product then gives that slice's part of each slice it reaches.
    """
    depth, height, width, inputs, outputs = kernel.shape
    padded = np.pad(x, [(0, 0), (height // 2,) * 2, (width // 2,) * 2, (0, 0)])
    windows = np.moveaxis(sliding_window_view(padded, (height, width), axis=(1, 2)), 3, -1)
    matrix = np.moveaxis(kernel[::-1], 0, 3).reshape(height * width * inputs, -1)
    total = np.zeros((len(x) + depth - 1, *x.shape[1:3], outputs), np.float32)
    step = max(_PIXELS_AT_ONCE // (x.shape[1] * x.shape[2]), 1)
    for first in range(0, len(x), step):
        part = windows[first : first + step]
        products = (part.reshape(-1, len(matrix)) @ matrix).reshape(*part.shape[:3], depth, outputs)
        for shift in range(depth):
            total[first + shift : first + shift + len(part)] += products[..., shift, :]
    return total[depth // 2 : depth // 2 + len(x)]


def _blocks(x: Array, factors: Sequence[int]) -> Array:
    (z, y, w, channels), (a, b, c) = x.shape, factors
    return x.reshape(z // a, a, y // b, b, w // c, c, channels)


def _shrink(x: Array, factors: Sequence[int]) -> Array:
    return np.asarray(_blocks(x, factors).max(axis=1).max(axis=2).max(axis=3))


def _merge(coarse: Array, fine: Array) -> Array:
    a, b, c = (n // m for n, m in zip(fine.shape[:3], coarse.shape[:3], strict=True))
    return np.asarray(_blocks(fine, (a, b, c)) + coarse[:, None, :, None, :, None]).reshape(fine.shape)


class Network:
    """Holds the plain arrays that `training.train` returns."""

    def __init__(self, weights: Mapping[str, Array], steps: Steps) -> None:
        self._steps = steps
        self.size_multiple = np.prod([(1, 2, 2), *(step for step in steps if not isinstance(step, str))], axis=0)
        self._weights = {name: np.asarray(array, np.float32) for name, array in weights.items()}

    def _layer(self, name: str, x: Array) -> Array:
        x = _convolve(x, self._weights[f"{name}.kernel"])
        x += self._weights[f"{name}.bias"]
        return x if name == "head" else np.maximum(x, 0, out=x)

    def outputs(self, encoded: Array) -> Array:
        """The head's (z, y, x, class) values for a folded input, whose unfolded size is a `size_multiple`."""
        return unfold(forward(self._steps, encoded, self._layer, _shrink, _merge))

    def predict(self, image: Array) -> Array:
        """Likelihoods (z, y, x, 2) of gland and transition zone for a normalised image on the working grid."""
        padding = [(0, -length % multiple) for length, multiple in zip(image.shape, self.size_multiple, strict=True)]
        encoded = encode(np.pad(image, padding), np.pad(np.ones(image.shape, bool), padding))
        logits = self.outputs(encoded)
        background, peripheral, transition = np.moveaxis(logits[tuple(map(slice, image.shape))], -1, 0)
        peripheral, transition = (np.exp(np.clip(zone - background, -30, 30)) for zone in (peripheral, transition))
        total = (1 + peripheral + transition)[..., None]
        return np.asarray(np.stack([peripheral + transition, transition], axis=-1) / total)


def join(members: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """The weights of several networks as one set of arrays."""
    return {f"{number}.{name}": array for number, weights in enumerate(members) for name, array in weights.items()}


class AppearanceModel:
    """One network, or a committee of them.

    Parameters
    ----------
    arrays
        What `join` returned.
    steps
        The networks' architecture.
    """

    def __init__(self, arrays: Mapping[str, Array], steps: Steps) -> None:
        members: defaultdict[str, dict[str, Array]] = defaultdict(dict)
        for key, array in arrays.items():
            number, name = key.split(".", 1)
            members[number][name] = array
        self._networks = [Network(weights, steps) for weights in members.values()]

    def views(self, image: Array, count: int | None = None) -> Array:
        """The networks' predictions in turn, every second one from the mirror image.

        Parameters
        ----------
        image
            A normalised image on the working grid, (z, y, x).
        count
            How many views. By default each network gives one, and a lone network two.

        Returns
        -------
        (view, z, y, x, 2): the likelihoods of gland and transition zone.
        """

        def view(number: int) -> Array:
            network, step = self._networks[number % len(self._networks)], (-1) ** number
            return network.predict(image[..., ::step])[:, :, ::step]

        return np.stack(map_threads(view, range(count or max(len(self._networks), 2))))
