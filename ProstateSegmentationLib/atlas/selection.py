"""Choosing the atlases most like a scan, from their thumbnails."""

import numpy as np

from .._shared.arrays import Array
from ..registration.descriptor import mirror
from ..registration.search import likeness, thumbnail
from .atlas import Atlas
from .library import Library

_STORED_SCALE = 80


def stored_thumbnail(atlas: Atlas) -> Array:
    """An atlas's entry in the ``thumbnails`` model."""
    image, _, grid = atlas.unpack()
    return np.asarray(np.clip(np.round(_STORED_SCALE * thumbnail(image, grid, np.zeros(3))), -127, 127), np.int8)


def _thumbnails(library: Library) -> Array:
    """As stored, in bytes, since a library may hold hundreds."""
    stored = library.models.get("thumbnails", {})
    return np.stack([stored[atlas.id] if atlas.id in stored else stored_thumbnail(atlas) for atlas in library.atlases])


def mean_thumbnail(library: Library) -> Array:
    """What the surroundings of a gland look like, over the library and its mirror image."""
    mean = _thumbnails(library).mean(axis=0, dtype=np.float32) / _STORED_SCALE
    return np.asarray((mean + mirror(mean)) / 2)


def _scores(library: Library, *targets: Array) -> Array:
    """(atlases, 2 * targets): each one's likeness to thumbnails of a scan, and then to their mirror images."""
    return likeness(_thumbnails(library), np.stack([*targets, *map(mirror, targets)]))


def single_scans_like(library: Library, *targets: Array) -> list[tuple[Atlas, float]]:
    """The single scans, most alike first, each with its best correlation to a scan's thumbnails, mirrored or not."""
    scored = zip(library.atlases, _scores(library, *targets).max(axis=1).tolist(), strict=True)
    return sorted((pair for pair in scored if not pair[0].is_template), key=lambda pair: -pair[1])


def choose(library: Library, target: Array, count: int, most_templates: int | None = None) -> list[tuple[Atlas, bool]]:
    """The atlases that are most like a scan.

    Templates are smooth and so resemble every scan more than a single scan does. The two kinds
    therefore take turns. Within a kind, every atlas comes once before its mirror image does.

    Parameters
    ----------
    library
        The atlases to choose from.
    target
        The scan's thumbnail around the gland.
    count
        The most to return, mirror images included.
    most_templates
        A further limit on the templates among them.

    Returns
    -------
    Each atlas, with whether to mirror it.
    """
    scores = _scores(library, target)
    turns = []
    for is_template in (False, True):
        members = [
            n for n in np.argsort(-scores.max(axis=1), kind="stable") if library.atlases[n].is_template == is_template
        ]
        queue = [(n, int(scores[n].argmax())) for n in members] + [(n, 1 - int(scores[n].argmax())) for n in members]
        queue = queue[:most_templates] if is_template else queue
        turns += [(place, is_template, n, flipped) for place, (n, flipped) in enumerate(queue)]
    return [(library.atlases[n], bool(flipped)) for _, _, n, flipped in sorted(turns)[:count]]
