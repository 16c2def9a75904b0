"""From a scan's voxels to the likelihood of gland and zones on the working grid."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from .alignment import Warped, align, align_as_published, prepare, scout
from .arrays import Array, smooth
from .atlas.derived import model
from .atlas.library import Library
from .atlas.selection import choose
from .finding import SMALLEST_GLAND_ML, Found, NoGlandError
from .fusion.voting import vote_likelihood
from .imaging.bias import prepare_as_published
from .imaging.grid import Grid
from .imaging.target import Target
from .methods import Aligned, fuse
from .parameters import Parameters
from .progress import Stages
from .registration.search import thumbnail

_APPEARANCE_SHARE = 0.5
_GUIDE_PULL = 2.0
_GUIDED_ATLASES, _UNGUIDED_ATLASES = 8, 18


@dataclass(frozen=True, eq=False)
class Estimate:
    """The arrays lie on ``found.target.grid``."""

    found: Found
    warped: Warped
    vote: Array
    likelihood: Array
    #: The transition zone's share of the gland, extended beyond it; None if nothing knows the zones.
    transition: Array | None
    contributions: dict[str, float]

    @property
    def grid(self) -> Grid:
        return self.found.target.grid


def _transition_share(warped: Warped, appearance: Array | None) -> Array | None:
    spacing_mm = warped.target.grid.spacing_mm
    zoned = [atlas.has_zones for atlas in warped.atlases]
    opinions = [] if appearance is None else [3 * appearance]
    if any(zoned):
        votes = [
            vote_likelihood(labels[zoned], warped.weights[zoned], spacing_mm)
            for labels in (warped.glands, warped.transitions)
        ]
        opinions.append(np.stack(votes, axis=-1))
    if not opinions:
        return None
    both = np.sum(opinions, axis=0)
    both += 0.01 * smooth(both, 5.0, spacing_mm)
    return np.asarray(both[..., 1] / (both[..., 0] + 1e-12))


def _contributions(warped: Warped, likelihood: Array) -> dict[str, float]:
    shares: Counter[str] = Counter()
    for atlas, weights in zip(warped.atlases, warped.weights, strict=True):
        shares[atlas.id] += float(np.average(weights, weights=likelihood))  # type: ignore[assignment]
    return {name: round(share, 4) for name, share in shares.most_common()}


def estimate(
    voxels: Array,
    scan: Grid,
    found: Found,
    library: Library,
    parameters: Parameters,
    stages: Stages,
    guide: Array | None = None,
) -> Estimate:
    """Register and fuse the best atlases. ``guide`` is the user's outline on the working grid, if there is one."""
    stages.begin("Choosing atlases", 0.25)
    appearance = found.appearance if parameters.method == "auto" and guide is None else None
    guided = appearance is not None or guide is not None
    count = parameters.atlas_count or (_GUIDED_ATLASES if guided else _UNGUIDED_ATLASES)
    chosen = choose(library, thumbnail(voxels, scan, found.centre_mm), count)
    stages.begin("Registering atlases", 0.3)
    if guide is not None:
        warped = align(found.target, prepare(chosen), guide, _GUIDE_PULL)
    elif parameters.preset == "paper":
        target = Target.on(found.target.grid, voxels, scan, prepare_as_published)
        warped = align_as_published(target, prepare(chosen, prepare_as_published), found.centre_mm)
    else:
        movings = prepare(chosen)
        rough = scout(found.target, movings, found.centre_mm) if appearance is None else appearance[..., 0]
        warped = align(found.target, movings, rough)

    stages.begin("Fusing labels", 0.65)
    box, spacing_mm = warped.box, warped.target.grid.spacing_mm
    prior = vote = warped.vote
    if appearance is not None:
        appearance = appearance[box]
        prior = vote + _APPEARANCE_SHARE * (appearance[..., 0] - vote)
    aligned = Aligned(warped.target.image, warped.target.valid, spacing_mm, warped.images, warped.glands, prior)
    likelihood = fuse(aligned, parameters, model(library, "projection"))
    if (likelihood > 0.5).sum() * spacing_mm.prod() < 1000 * SMALLEST_GLAND_ML:
        raise NoGlandError
    transition = _transition_share(warped, appearance)
    padding = [(part.start, length - part.stop) for part, length in zip(box, found.target.grid.shape, strict=True)]
    return Estimate(
        found,
        warped,
        np.pad(vote, padding),
        np.pad(likelihood, padding),
        None if transition is None else np.pad(transition, padding, mode="edge"),
        _contributions(warped, likelihood),
    )
