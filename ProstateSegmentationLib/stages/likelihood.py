"""From a scan's voxels to the likelihood of gland and zones on the working grid."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np

from .._shared.arrays import Array, smooth
from .._shared.progress import Stages
from ..atlas.library import Library
from ..atlas.moving import Moving
from ..atlas.selection import choose
from ..fusion.voting import vote_likelihood, vote_weights
from ..imaging.bias import prepare_as_published
from ..imaging.grid import Grid
from ..imaging.intensity import normalise
from ..imaging.target import Target
from ..learning.derived import model
from ..parameters import Parameters
from ..registration.search import thumbnail
from .fuse import Aligned, fuse
from .locate import SMALLEST_GLAND_ML, Found, NoGlandError
from .register import Warped, align, align_as_published, scout

#: The appearance model's share of the likelihood, where templates carry the vote and where single scans do.
_APPEARANCE_SHARES = (0.5, 0.35)
#: The share of a scout's or a user's rough outline.
_ROUGH_SHARE = 0.25
_RESTORED = 0.6
#: Beside the appearance model's 1. Zones vary so much that one scan alone says little of another's.
_ZONE_WEIGHT_OF_A_SCAN = 0.125
_GUIDE_PULL = 2.0
_GUIDED_ATLASES_OF_A_KIND, _UNGUIDED_ATLASES = 5, 18


@dataclass(frozen=True, eq=False)
class Estimate:
    """The arrays lie on ``found.target.grid``."""

    found: Found
    warped: Warped
    #: The rough likelihood that placed the atlases, if any did.
    guide: Array | None
    likelihood: Array
    #: The transition zone's share of the gland, extended beyond it; None if nothing knows the zones.
    transition: Array | None
    contributions: dict[str, float]
    #: Whether the appearance model is part of the likelihood.
    by_appearance: bool

    @property
    def grid(self) -> Grid:
        return self.found.target.grid

    @property
    def vote(self) -> Array:
        return self.warped.spread(self.warped.vote, self.grid)


def _register(
    voxels: Array, scan: Grid, found: Found, library: Library, parameters: Parameters, guide: Array | None, pull: float
) -> tuple[Warped, Array | None]:
    """The warped atlases, and the rough likelihood that placed them."""
    kinds = len({atlas.is_template for atlas in library.atlases})
    count = parameters.atlas_count or (_UNGUIDED_ATLASES if guide is None else kinds * _GUIDED_ATLASES_OF_A_KIND)
    chosen = choose(library, thumbnail(voxels, scan, found.centre_mm), count)
    published = guide is None and parameters.preset == "paper"
    sources = [partial(Moving.of, *pair, prepare_as_published if published else normalise) for pair in chosen]
    if published:
        target = Target.on(found.target.grid, voxels, scan, prepare_as_published)
        return align_as_published(target, sources, found.centre_mm), None
    guide = scout(found.target, sources, found.centre_mm) if guide is None else guide
    return align(found.target, sources, guide, pull), guide


def _transition_share(warped: Warped, appearance: Array | None) -> Array | None:
    spacing_mm = warped.target.grid.spacing_mm
    # Averaging blurs a thin peripheral zone away, so templates give way to the appearance model.
    zoned = [atlas.has_zones and (appearance is None or not atlas.is_template) for atlas in warped.atlases]
    opinions = [] if appearance is None else [appearance[warped.box]]
    if any(zoned):
        weights = warped.weights if all(zoned) else vote_weights(warped.distances[zoned], spacing_mm)
        votes = [vote_likelihood(labels[zoned], weights, spacing_mm) for labels in (warped.glands, warped.transitions)]
        scans = len({atlas.id for atlas in compress(warped.atlases, zoned)})
        opinions.append(np.stack(votes, axis=-1) * (min(scans * _ZONE_WEIGHT_OF_A_SCAN, 1) if opinions else 1))
    if not opinions:
        return None
    both = np.sum(opinions, axis=0)
    both += 0.01 * smooth(both, 5.0, spacing_mm)
    return np.asarray(both[..., 1] / (both[..., 0] + 1e-12))


def _contributions(warped: Warped, shares: Array) -> dict[str, float]:
    totals: defaultdict[str, float] = defaultdict(float)
    for atlas, share in zip(warped.atlases, shares, strict=True):
        totals[atlas.id] += float(share)
    return {name: round(totals[name], 4) for name in sorted(totals, key=lambda name: -totals[name])}


def estimate(
    voxels: Array,
    scan: Grid,
    found: Found,
    library: Library,
    parameters: Parameters,
    stages: Stages,
    outline: Array | None = None,
) -> Estimate:
    """Register and fuse the best atlases.

    ``outline`` is the user's, as a likelihood on the working grid. It overrules the appearance model.
    """
    stages.begin("Registering atlases", 0.3)
    trusted = parameters.method == "auto" and parameters.preset != "paper" and outline is None
    appearance = found.appearance if trusted else None
    guide, pull = (outline, _GUIDE_PULL * (outline is not None)) if appearance is None else (appearance[..., 0], 0.0)
    warped, guide = _register(voxels, scan, found, library, parameters, guide, pull)

    stages.begin("Fusing labels", 0.65)
    box, near, prior = warped.box, warped.target, warped.vote
    shares = np.tensordot(warped.weights, prior, 3) / (prior.sum() + 1e-12)
    single = shares[[not atlas.is_template for atlas in warped.atlases]].sum()
    share = np.float32(_ROUGH_SHARE if appearance is None else np.interp(single, (0, 1), _APPEARANCE_SHARES))
    if guide is not None:
        prior = prior + share * (guide[box] - prior)
    spacing_mm = near.grid.spacing_mm
    corner = np.round(near.grid.start_mm / spacing_mm).astype(int)
    aligned = Aligned(near.image, near.valid, spacing_mm, warped.images, warped.glands, prior, corner)
    likelihood = fuse(aligned, parameters, model(library, "projection"))
    if appearance is not None:
        # Propagation draws on the atlases' labels once more, which would crowd out the appearance model.
        likelihood = likelihood + _RESTORED * share * (appearance[box][..., 0] - likelihood)
    if (likelihood > 0.5).sum() * spacing_mm.prod() < 1000 * SMALLEST_GLAND_ML:
        raise NoGlandError
    transition = _transition_share(warped, appearance)
    whole = found.target.grid
    return Estimate(
        found,
        warped,
        guide,
        warped.spread(likelihood, whole),
        None if transition is None else warped.spread(transition, whole, "edge"),
        _contributions(warped, shares),
        appearance is not None,
    )
