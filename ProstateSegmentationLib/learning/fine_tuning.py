"""Fine-tuning a library's appearance model on its single scans."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from .._shared.progress import Stages
from ..atlas.atlas import Atlas
from ..atlas.library import Library
from ..atlas.weight_deltas import pack_delta, tunable_weights
from ..imaging.grid import grid_around, resample, working_spacing_mm
from ..network.simulation import Subject
from ..network.tuning import tune

#: So many deltas give nearly all the gain, and no change of a library waits for more.
MOST_AT_ONCE = 5


def _subject(atlas: Atlas) -> Subject:
    """The atlas on the slices of its working grid, with pixels of 1 mm."""
    image, labels, own = atlas.unpack()
    # Whole steps from the first voxel keep the scan's own slices.
    own = replace(own, start_mm=np.zeros(3))
    spacing_mm = np.array([working_spacing_mm(own)[0], 1, 1])
    grid = grid_around(own.centre_mm, 2 * own.spacing_mm * own.shape, spacing_mm, own)
    gland, transition = np.moveaxis(resample(labels, own, grid), -1, 0)
    return Subject.of(resample(image, own, grid), gland, transition, spacing_mm)


def weight_delta_of(atlas: Atlas, library: Library, progress: Callable[[float], None]) -> bytes:
    """Fine-tune a library's networks on one scan. The packed delta depends on no other atlas."""
    weights = tunable_weights(library.models["appearance"])
    return pack_delta(tune(weights, library.architecture, _subject(atlas), progress))


def without_delta(library: Library) -> list[Atlas]:
    """The single scans that the library's appearance model is not yet fine-tuned on, the newest first."""
    if "appearance" not in library.models:
        return []
    return [atlas for atlas in reversed(library.atlases) if not (atlas.is_template or atlas.weight_delta)]


def next_to_fine_tune(library: Library, added: Collection[str]) -> list[Atlas]:
    """The scans to fine-tune on when some are added: those, and older ones too while the library has few deltas."""
    waiting = sorted(without_delta(library), key=lambda atlas: atlas.id not in added)
    missing = MOST_AT_ONCE - sum(bool(atlas.weight_delta) for atlas in library.atlases)
    return waiting[: min(max(len(added), missing), MOST_AT_ONCE)]


def fine_tune(library: Library, atlases: Collection[Atlas], stages: Stages, start: float) -> dict[bytes, bytes]:
    """Each atlas's weight delta, by its packed voxels and labels. The progress runs from ``start`` to the end."""

    def report(number: int, done: float) -> None:
        stages.begin("Learning from your scans", start + (1 - start) * (number + done) / len(atlases))

    return {atlas.packed: weight_delta_of(atlas, library, partial(report, n)) for n, atlas in enumerate(atlases)}


def with_new_deltas(library: Library, deltas: Mapping[bytes, bytes]) -> Library:
    """The library with what `fine_tune` returned. An atlas that was replaced meanwhile gets no stale delta."""
    atlases = (replace(atlas, weight_delta=deltas.get(atlas.packed, atlas.weight_delta)) for atlas in library.atlases)
    return replace(library, atlases=tuple(atlases))
