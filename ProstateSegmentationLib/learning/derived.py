"""The models that a library derives from its atlases. Any that is missing or outdated is learned again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial

import numpy as np

from .._shared.threads import map_threads
from ..atlas.atlas import Atlas
from ..atlas.library import Library, Model
from ..atlas.moving import Moving
from ..atlas.selection import stored_thumbnail
from ..features import projections
from ..stages.register import Loader, align, scout
from ..stages.surface import fit_priors

_PROJECTION_SCANS = 30
_PRIOR_SCANS = 6
_PRIOR_VOTERS = 6


def _spread(atlases: Sequence[Atlas], count: int) -> list[Atlas]:
    """At most ``count`` atlases, evenly over the range of sizes."""
    by_size = sorted(atlases, key=lambda atlas: (atlas.volume_ml, atlas.id))
    count = min(count, len(by_size))
    return [by_size[int((n + 0.5) / count * len(by_size))] for n in range(count)]


def learn_projection(atlases: Sequence[Atlas]) -> Model:
    """The signature projections of the first paper."""
    targets, labels = zip(*map_threads(Atlas.working, _spread(atlases, _PROJECTION_SCANS)), strict=True)
    return projections.learn(
        [t.image for t in targets], [x[..., 0] for x in labels], [t.grid.spacing_mm for t in targets]
    )


def learn_priors(atlases: Sequence[Atlas]) -> Model:
    """The level set's priors, from the vote of other atlases on each of a few; a lone atlas meets its mirror image."""
    voters = {atlas.id: cache(partial(Moving.of, atlas)) for atlas in _spread(atlases, _PRIOR_VOTERS + 1)}
    likelihoods, glands, spacings_mm = [], [], []
    for atlas in _spread(atlases, _PRIOR_SCANS):
        target, labels = atlas.working()
        others: Sequence[Loader] = [voters[name] for name in voters if name != atlas.id][:_PRIOR_VOTERS]
        others = others or [partial(Moving.of, atlas, mirrored=True)]
        warped = align(target, others, scout(target, others[:3], np.zeros(3)))
        spacings_mm.append(target.grid.spacing_mm)
        likelihoods.append(warped.vote)
        glands.append(labels[warped.box][..., 0] > 0.5)
    return fit_priors(likelihoods, glands, spacings_mm)


_LEARNERS = {"projection": learn_projection, "priors": learn_priors}


@lru_cache(maxsize=1)
def _learn_missing(library: Library) -> dict[str, Model]:
    return {name: learn(library.atlases) for name, learn in _LEARNERS.items() if name not in library.models}


def with_models(library: Library) -> Library:
    """A copy of ``library`` in which any missing ``projection`` or ``priors`` is learned from all its atlases."""
    if _LEARNERS.keys() <= library.models.keys():
        return library
    return replace(library, models={**library.models, **_learn_missing(library)})


@lru_cache(maxsize=1)
def models_without(library: Library, ids: tuple[str, ...]) -> Mapping[str, Model]:
    """A library's models, as they would be without some of its single scans.

    A library of single scans alone learned its ``projection`` and ``priors`` from them, so those are learned again.
    """
    if any(atlas.is_template for atlas in library.atlases):
        return with_models(library).models
    others = {name: model for name, model in library.models.items() if name not in _LEARNERS}
    return with_models(replace(library.without(ids), models=others)).models


def with_atlases(library: Library, atlases: Sequence[Atlas]) -> Library:
    """The library with these atlases, and thumbnails of just them. Nothing is learned again."""
    known = library.models.get("thumbnails", {})
    thumbnails = {a.id: known[a.id] if a.id in known else stored_thumbnail(a) for a in atlases}
    return replace(library, atlases=tuple(atlases), models={**library.models, "thumbnails": thumbnails})
