"""From the registered atlases and the appearance model to the likelihood of gland and zones on the working grid."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from .._shared.arrays import Array, millilitres, smooth
from ..fusion.voting import vote_likelihood, vote_weights
from ..imaging.grid import Grid
from ..parameters import MANIFOLD_METHODS, Parameters
from .appearance import SMALLEST_GLAND_ML
from .fuse import Aligned, Fusion
from .locate import NoGlandError
from .register import Registration, Warped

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
#: Averaged weight deltas leave the gland about 2% too small, so the likelihood near its edge is raised by this much.
_FINE_TUNED_LIFT = 0.015


@dataclass(frozen=True, eq=False)
class Estimate:
    """What is known of the gland before it has a surface. The arrays lie on `grid`."""

    registration: Registration
    likelihood: Array
    #: The transition zone's share of the gland, extended beyond it; None if nothing knows the zones.
    transition: Array | None
    #: Each atlas's share, by id, of what the atlases give to the likelihood.
    contributions: dict[str, float]
    #: The appearance model's share of the likelihood. The atlases give the rest.
    network_share: float
    #: What each stage made of the gland, on the box of the warped atlases: ``network``, and those of `Blend`.
    maps: dict[str, Array]

    @property
    def by_appearance(self) -> bool:
        return self.network_share > 0

    @property
    def provenance(self) -> dict[str, Any]:
        """The appearance model's share, and the atlases that it was fine-tuned on, ready for JSON."""
        prediction = self.registration.prediction
        learned_from = list(prediction.fine_tuned_on) if prediction else []
        return {"network_share": round(self.network_share, 4), "learned_from": learned_from}

    @property
    def grid(self) -> Grid:
        return self.registration.location.target.grid


class Blend(NamedTuple):
    """A likelihood, and the shares that the guide and each atlas have in it. They sum to 1."""

    likelihood: Array
    guide_share: float
    atlas_shares: Array
    #: Each stage's own answer, before it is blended in: ``vote``, ``propagation`` and ``refinement``, if they ran.
    maps: dict[str, Array]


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
    maps = {"vote": aligned.prior}

    def record(stage: str, near: Array) -> Array:
        maps[stage] = likelihood.copy()
        maps[stage][fusion.box] = np.clip(near, 0, 1)
        return near

    if method != "vote" and fusion.has_edge:
        near = record("vote" if method == "klein" else "propagation", fusion.coarse_level())
        coarse_shares = voted if fusion.shares is None else fusion.shares
        if method == "auto":
            near = towards(likelihood[fusion.box], near, _COARSE_SHARE, _BLEND_MM)
            shares = shares + _COARSE_SHARE * (coarse_shares - shares)
        else:
            shares = coarse_shares
        if method == "sda-cl-fl" and parameters.recipe.hard_labels:
            near = record("refinement", fusion.fine_level(near))
        elif method in MANIFOLD_METHODS:
            near = towards(near, record("refinement", fusion.fine_level(near)), _FINE_SHARE, _BLEND_MM)
        likelihood[fusion.box] = np.clip(near, 0, 1)
    shares = shares * (1 if guide is None else 1 - restored_share)
    return Blend(towards(likelihood, guide, restored_share), float(1 - shares.sum()), shares, maps)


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


def _contributions(warped: Warped, shares: Array) -> dict[str, float]:
    totals: defaultdict[str, float] = defaultdict(float)
    for atlas, share in zip(warped.atlases, shares / (shares.sum() + 1e-12), strict=True):
        totals[atlas.id] += float(share)
    return {name: round(totals[name], 4) for name in sorted(totals, key=lambda name: -totals[name])}


def estimate(registration: Registration, projection: Mapping[str, Array], parameters: Parameters) -> Estimate:
    """Fuse the registered atlases, and the appearance model if it placed them.

    Parameters
    ----------
    registration
        What `register.register` returned.
    projection
        The library's model of that name.
    parameters
        The method and its settings.

    Raises
    ------
    NoGlandError
        If next to nothing is likely to be gland.
    """
    warped, prediction = registration.warped, registration.prediction
    shares = np.tensordot(warped.weights, warped.vote, 3) / (warped.vote.sum() + 1e-12)
    guide_share, restored_share = _ROUGH_SHARE, 0.0
    if prediction:
        single = shares[[not atlas.is_template for atlas in warped.atlases]].sum()
        guide_share = float(np.interp(single, (0, 1), _APPEARANCE_SHARES))
        restored_share = _RESTORED * guide_share
    near, whole = warped.target, registration.location.target.grid
    corner = np.round(near.grid.start_mm / whole.spacing_mm).astype(int)
    aligned = Aligned(near.image, whole.spacing_mm, warped.images, warped.glands, warped.vote, corner)
    guide = None if registration.guide is None else registration.guide[warped.box]
    blended = blend(aligned, parameters, projection, guide, guide_share, restored_share, shares)
    likelihood = blended.likelihood
    if prediction and prediction.fine_tuned_on:
        likelihood = likelihood + 4 * _FINE_TUNED_LIFT * prediction.similarity * likelihood * (1 - likelihood)
    if millilitres((likelihood > 0.5).sum(), whole.spacing_mm) < SMALLEST_GLAND_ML:
        raise NoGlandError.given(registration.location.flags)
    transition = _transition_share(warped, prediction.likelihoods if prediction else None)
    network = {"network": prediction.likelihoods[warped.box][..., 0]} if prediction else {}
    return Estimate(
        registration,
        warped.spread(likelihood, whole),
        None if transition is None else warped.spread(transition, whole, "edge"),
        _contributions(warped, blended.atlas_shares),
        blended.guide_share if prediction else 0.0,
        network | blended.maps,
    )
