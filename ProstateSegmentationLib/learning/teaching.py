"""Teaching a library's appearance model from its single scans."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from .._shared.progress import Stages
from ..atlas.atlas import Atlas
from ..atlas.lessons import pack_lesson, pupils
from ..atlas.library import Library
from ..imaging.grid import grid_around, resample, working_spacing_mm
from ..network.simulation import Subject
from ..network.tuning import tune

#: So many lessons give nearly all the gain, and no change of a library waits for more.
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


def lesson_of(atlas: Atlas, library: Library, progress: Callable[[float], None]) -> bytes:
    """What one scan teaches a library's networks. It depends on no other atlas."""
    return pack_lesson(tune(pupils(library.models["appearance"]), library.architecture, _subject(atlas), progress))


def unlearned(library: Library) -> list[Atlas]:
    """The single scans that could teach the library's appearance model and have not, the newest first."""
    if "appearance" not in library.models:
        return []
    return [atlas for atlas in reversed(library.atlases) if not (atlas.is_template or atlas.lesson)]


def due(library: Library, added: Collection[str]) -> list[Atlas]:
    """The scans to learn from when some are added: those, and older ones too while the library has few lessons."""
    waiting = sorted(unlearned(library), key=lambda atlas: atlas.id not in added)
    missing = MOST_AT_ONCE - sum(bool(atlas.lesson) for atlas in library.atlases)
    return waiting[: min(max(len(added), missing), MOST_AT_ONCE)]


def teach(library: Library, atlases: Collection[Atlas], stages: Stages, start: float) -> dict[bytes, bytes]:
    """The lesson of each atlas, by its packed voxels and labels. The progress runs from ``start`` to the end."""

    def report(number: int, done: float) -> None:
        stages.begin("Learning from your scans", start + (1 - start) * (number + done) / len(atlases))

    return {atlas.packed: lesson_of(atlas, library, partial(report, number)) for number, atlas in enumerate(atlases)}


def with_taught(library: Library, lessons: Mapping[bytes, bytes]) -> Library:
    """The library with what `teach` returned. An atlas that was replaced meanwhile gets no lesson of its old label."""
    atlases = (replace(atlas, lesson=lessons.get(atlas.packed, atlas.lesson)) for atlas in library.atlases)
    return replace(library, atlases=tuple(atlases))
