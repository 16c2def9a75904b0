"""From the registered atlases and the appearance model to the likelihood of gland and zones on the working grid."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from .._shared.arrays import Array, millilitres, smooth
from .._shared.progress import Stages
from ..atlas.copies import Copy, find_copy
from ..atlas.library import Library
from ..fusion.voting import vote_likelihood, vote_weights
from ..imaging.grid import Grid, moments
from ..parameters import MANIFOLD_METHODS, Parameters
from .fuse import Aligned, Fusion
from .locate import SMALLEST_GLAND_ML, Location, NoGlandError
from .register import Warped, register

# The shares of the four blends in `blend`.
#: The guide's, if it is the appearance model: where templates carry the vote, and where single scans do.
_APPEARANCE_SHARES = (0.5, 0.35)
#: The guide's, if it is a scout's or a user's rough outline.
_ROUGH_SHARE = 0.25
_COARSE_SHARE, _FINE_SHARE = 0.55, 0.45
_RESTORED = 0.6
_BLEND_MM = 1.2
#: Beside the appearance model's 1. Zones vary so much that one scan alone says little of another's.
_ZONE_WEIGHT_OF_A_SCAN = 0.125
_OUTLINE_PULL = 2.0
#: Averaged lessons leave the gland about 2% too small, so the likelihood near its edge is raised by this much.
_TUNED_LIFT = 0.015
#: Thumbnails of different patients seldom correlate better than this, and those of one scan do.
_COPY_LIKENESS = 0.5


@dataclass(frozen=True, eq=False)
class Estimate:
    """What is known of the gland before it has a surface. The arrays lie on `grid`."""

    location: Location
    warped: Warped
    #: The rough likelihood that placed the atlases, if any did.
    guide: Array | None
    likelihood: Array
    #: The transition zone's share of the gland, extended beyond it; None if nothing knows the zones.
    transition: Array | None
    #: Each atlas's share, by id, of what the atlases give to the likelihood.
    contributions: dict[str, float]
    #: The appearance model's share of the likelihood. The atlases give the rest.
    network_share: float

    @property
    def by_appearance(self) -> bool:
        return self.network_share > 0

    @property
    def provenance(self) -> dict[str, Any]:
        """The appearance model's share, and the atlases that it was tuned on, ready for JSON."""
        teachers = list(self.location.teachers) if self.by_appearance else []
        return {"network_share": round(self.network_share, 4), "learned_from": teachers}

    @property
    def grid(self) -> Grid:
        return self.location.target.grid

    @property
    def vote(self) -> Array:
        return self.warped.spread(self.warped.vote, self.grid)


class Blend(NamedTuple):
    """A likelihood, and the shares that the guide and each atlas have in it. They sum to 1."""

    likelihood: Array
    guide_share: float
    atlas_shares: Array


def blend(
    aligned: Aligned,
    parameters: Parameters,
    projection: Mapping[str, Array],
    guide: Array | None = None,
    guide_share: float = 0.0,
    restored_share: float = 0.0,
    vote_shares: Array | None = None,
) -> Blend:
    """The gland's likelihood, by four steps of ``L ← L + share · (opinion - L)`` from the atlases' vote.

    ====================  ==================  =============================================
    Opinion               Share               Under
    ====================  ==================  =============================================
    the guide             ``guide_share``     every method
    the coarse level      0.55, smoothed      ``auto``; 1 under the others, but 0 for ``vote``
    the fine level        0.45, smoothed      ``auto`` and ``sda-cl-fl``; 1 as published
    the guide again       ``restored_share``  ``auto`` with the appearance model
    ====================  ==================  =============================================

    The last step is there because both levels draw on the atlases' labels, which crowds out the appearance model.

    Parameters
    ----------
    aligned
        The scan and the warped atlases, with their vote as ``prior``.
    parameters
        The method and its settings.
    projection
        The library's model of that name.
    guide
        (z, y, x), 0 to 1: the appearance model's likelihood, or a rough outline.
    vote_shares
        Each atlas's share of the vote. The default is equal ones.

    Returns
    -------
    The likelihood is (z, y, x), 0 to 1. The fine level learns from the blend before it, and so changes no share.
    """

    def towards(likelihood: Array, opinion: Array | None, share: float, blur_mm: float = 0.0) -> Array:
        """Smoothing the move alone leaves the shape's detail."""
        if opinion is None or not share:
            return likelihood
        return likelihood + share * smooth(opinion - likelihood, blur_mm, aligned.spacing_mm)

    method = parameters.method
    likelihood = towards(aligned.prior, guide, guide_share).astype(np.float32)
    count = len(aligned.atlas_glands)
    voted = np.full(count, 1 / count) if vote_shares is None else vote_shares
    shares = voted * (1 if guide is None else 1 - guide_share)
    fusion = Fusion(replace(aligned, prior=likelihood), parameters, projection)
    if method != "vote" and fusion.has_edge:
        near = fusion.coarse_level()
        coarse_shares = voted if fusion.shares is None else fusion.shares
        if method == "auto":
            near = towards(likelihood[fusion.box], near, _COARSE_SHARE, _BLEND_MM)
            shares = shares + _COARSE_SHARE * (coarse_shares - shares)
        else:
            shares = coarse_shares
        if method == "sda-cl-fl" and parameters.recipe.hard_labels:
            near = fusion.fine_level(near)
        elif method in MANIFOLD_METHODS:
            near = towards(near, fusion.fine_level(near), _FINE_SHARE, _BLEND_MM)
        likelihood[fusion.box] = np.clip(near, 0, 1)
    shares = shares * (1 if guide is None else 1 - restored_share)
    return Blend(towards(likelihood, guide, restored_share), float(1 - shares.sum()), shares)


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
    return _share_of_gland(np.sum(opinions, axis=0), spacing_mm) if opinions else None


def _share_of_gland(both: Array, spacing_mm: Array) -> Array:
    """From the (z, y, x, 2) gland and transition zone, the zone's share of the gland, extended beyond it."""
    both = both + 0.01 * smooth(both, 5.0, spacing_mm)
    return np.asarray(both[..., 1] / (both[..., 0] + 1e-12))


def _as_labelled(known: Estimate, copy: Copy) -> Estimate:
    """The estimate for a scan that the library holds: nothing knows it better than its own label."""
    labels = copy.labels_on(known.grid)
    transition = _share_of_gland(labels, known.grid.spacing_mm) if copy.atlas.has_zones else known.transition
    shares = {copy.atlas.id: 1.0}
    return replace(known, likelihood=labels[..., 0], transition=transition, contributions=shares, network_share=0.0)


def _contributions(warped: Warped, shares: Array) -> dict[str, float]:
    totals: defaultdict[str, float] = defaultdict(float)
    for atlas, share in zip(warped.atlases, shares / (shares.sum() + 1e-12), strict=True):
        totals[atlas.id] += float(share)
    return {name: round(totals[name], 4) for name in sorted(totals, key=lambda name: -totals[name])}


def estimate(
    voxels: Array,
    scan: Grid,
    location: Location,
    library: Library,
    parameters: Parameters,
    stages: Stages,
    outline: Array | None = None,
) -> Estimate:
    """Register and fuse the best atlases. Under the method ``auto``, a scan that the library holds gets its own label.

    Parameters
    ----------
    voxels, scan
        The upright scan and its grid.
    location
        What `locate.find_gland` returned for it.
    library
        A library that has its ``projection`` model.
    parameters
        The method and its settings.
    stages
        Told of each stage.
    outline
        The user's outline, as a likelihood on the working grid. It overrules the appearance model.

    Raises
    ------
    NoGlandError
        If next to nothing is likely to be gland.
    """
    stages.begin("Registering atlases", 0.3)
    appearance, guide, pull = None, outline, 0.0
    if outline is not None:
        pull = _OUTLINE_PULL
    elif parameters.method == "auto" and parameters.recipe.appearance_model and location.appearance is not None:
        appearance = location.appearance
        guide = appearance[..., 0]
    warped, guide = register(voxels, scan, location, library, parameters, guide, pull)

    stages.begin("Fusing labels", 0.65)
    shares = np.tensordot(warped.weights, warped.vote, 3) / (warped.vote.sum() + 1e-12)
    guide_share, restored_share = _ROUGH_SHARE, 0.0
    if appearance is not None:
        single = shares[[not atlas.is_template for atlas in warped.atlases]].sum()
        guide_share = float(np.interp(single, (0, 1), _APPEARANCE_SHARES))
        restored_share = _RESTORED * guide_share
    near, whole = warped.target, location.target.grid
    corner = np.round(near.grid.start_mm / whole.spacing_mm).astype(int)
    aligned = Aligned(near.image, whole.spacing_mm, warped.images, warped.glands, warped.vote, corner)
    near_guide = None if guide is None else guide[warped.box]
    projection = library.models["projection"]
    blended = blend(aligned, parameters, projection, near_guide, guide_share, restored_share, shares)
    likelihood = blended.likelihood
    if appearance is not None and location.teachers:
        likelihood = likelihood + 4 * _TUNED_LIFT * location.familiarity * likelihood * (1 - likelihood)
    if millilitres((likelihood > 0.5).sum(), whole.spacing_mm) < SMALLEST_GLAND_ML:
        raise NoGlandError.given(location.flags)
    transition = _transition_share(warped, appearance)
    known = Estimate(
        location,
        warped,
        guide,
        warped.spread(likelihood, whole),
        None if transition is None else warped.spread(transition, whole, "edge"),
        _contributions(warped, blended.atlas_shares),
        0.0 if appearance is None else blended.guide_share,
    )
    if parameters.method != "auto" or outline is not None or not library.holds_patient_images:
        return known
    copy = find_copy(library, voxels, scan, moments(known.likelihood > 0.5, whole)[0], _COPY_LIKENESS)
    return _as_labelled(known, copy) if copy else known
