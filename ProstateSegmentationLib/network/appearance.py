"""The appearance model: a likelihood of gland and zones from the image alone, in NumPy."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from .._shared.arrays import Array
from .._shared.threads import map_threads
from .architecture import Steps, encode, forward, unfold
from .layers import apply_layer, merge, shrink


class Network:
    """Holds the plain arrays that `training.train` returns."""

    def __init__(self, weights: Mapping[str, Array], steps: Steps) -> None:
        self._steps = steps
        self._size_multiple = np.prod([(1, 2, 2), *(step for step in steps if not isinstance(step, str))], axis=0)
        self._weights = {name: np.asarray(array, np.float32) for name, array in weights.items()}

    def predict(self, image: Array) -> Array:
        """Likelihoods (z, y, x, 2) of gland and transition zone for a normalised image on the working grid."""
        padding = [(0, -length % multiple) for length, multiple in zip(image.shape, self._size_multiple, strict=True)]
        encoded = encode(np.pad(image, padding), np.pad(np.ones(image.shape, bool), padding))
        logits = unfold(forward(self._steps, encoded, partial(apply_layer, self._weights), shrink, merge))
        background, peripheral, transition = np.moveaxis(logits[tuple(map(slice, image.shape))], -1, 0)
        peripheral, transition = (np.exp(np.clip(zone - background, -30, 30)) for zone in (peripheral, transition))
        total = (1 + peripheral + transition)[..., None]
        return np.asarray(np.stack([peripheral + transition, transition], axis=-1) / total)


def join(members: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """The weights of several networks as one set of arrays."""
    return {f"{number}.{name}": array for number, weights in enumerate(members) for name, array in weights.items()}


def split(arrays: Mapping[str, Array]) -> list[dict[str, Array]]:
    """The inverse of `join`."""
    members: defaultdict[str, dict[str, Array]] = defaultdict(dict)
    for key, array in arrays.items():
        number, name = key.split(".", 1)
        members[number][name] = array
    return list(members.values())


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
        self._networks = [Network(weights, steps) for weights in split(arrays)]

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
