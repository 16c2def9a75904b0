"""What changed since the prior scan."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..measurement.lesions import Lesion, measure_lesions
from ..quality.assessment import VOLUME_FLAGS
from ..result.case import Result
from ..result.prior import Prior, PriorLesion
from .lesions import pairing

#: How far the logarithm of the volumes' ratio may be off: where the scans are registered, and between two outlines
#: that were drawn apart. See docs/methods/alignment.md.
_REGISTERED_REACH, _INDEPENDENT_REACH = 0.05, 0.2

Range = tuple[float, float]


@dataclass(frozen=True)
class Change:
    """Today's figures beside the prior's. A change is None if either volume is a mere bound, or a PSA is missing."""

    prior: Prior
    volume_change_percent: float | None
    volume_change_range_percent: Range | None
    #: Today's.
    psa_density: float | None
    psa_density_change_percent: float | None
    #: It allows for the volumes alone, not for the PSA's own variation.
    psa_density_change_range_percent: Range | None
    #: Each earlier lesion, with today's lesion at its place, if there is one.
    pairs: tuple[tuple[PriorLesion, Lesion | None], ...]
    #: Today's lesions that have no earlier one.
    new_lesions: tuple[Lesion, ...]

    def as_dict(self) -> dict[str, Any]:
        """The entry ``prior`` of the JSON report."""
        prior, volume, density = self.prior, self.volume_change_range_percent, self.psa_density_change_range_percent
        return {
            "volume_ml": prior.volume_ml,
            "volume_change_percent": self.volume_change_percent,
            "volume_change_range_percent": volume and list(volume),
            "interval_days": prior.interval_days,
            "psa_density": prior.psa_density,
            "psa_density_change_percent": self.psa_density_change_percent,
            "psa_density_change_range_percent": density and list(density),
            "approved": prior.is_approved,
            "carried_share": prior.carried_share,
            "precise": prior.precise,
            "lesions": [
                {
                    "name": earlier.name,
                    "category": earlier.category,
                    "diameter_mm": earlier.diameter_mm,
                    "volume_ml": earlier.volume_ml,
                    "adc_mean": earlier.adc_mean,
                    "zone": earlier.zone,
                    "centre_lps": list(earlier.centre_lps),
                    "matched": today and today.name,
                }
                for earlier, today in self.pairs
            ],
        }


def compare(result: Result, lesions: Sequence[Lesion] | None = None) -> Change | None:
    """What changed since a result's prior; None if it has none.

    Parameters
    ----------
    result
        From `segment` with a prior, or from `with_prior`.
    lesions
        Its `measure_lesions`, if they are at hand.
    """
    prior = result.prior
    if prior is None:
        return None
    lesions = measure_lesions(result) if lesions is None else lesions
    by_key = {lesion.region.key: lesion for lesion in lesions}
    today = [by_key.pop(region.key, None) if region else None for region in pairing(result)]
    pairs, new = tuple(zip(prior.lesions, today, strict=True)), tuple(by_key.values())
    if any(flag.code in VOLUME_FLAGS for flag in result.flags):
        return Change(prior, None, None, None, None, None, pairs, new)
    volume_ml = result.volume_ml
    density = result.psa.ng_per_ml / volume_ml if result.psa else None
    if prior.is_cut_off:
        return Change(prior, None, None, density, None, None, pairs, new)
    ratio = volume_ml / prior.volume_ml
    low, high = _limits(ratio, prior, result.volume_range_ml)
    volume = _percent(ratio), (_percent(low), _percent(high))
    if density is None or not prior.psa_density:
        return Change(prior, *volume, density, None, None, pairs, new)
    psa_ratio = density / prior.psa_density * ratio
    limits = _percent(psa_ratio / high), _percent(psa_ratio / low)
    return Change(prior, *volume, density, _percent(psa_ratio / ratio), limits, pairs, new)


def _limits(ratio: float, prior: Prior, range_ml: Range | None) -> Range:
    """Limits of the true ratio of the volumes. They hold both the outlines' ratio and the registration's."""
    unmatched = max(_INDEPENDENT_REACH, math.log(range_ml[1] / range_ml[0]) / 2 if range_ml else 0)
    # The errors of the parts that do not match add up as if they were independent.
    reach = math.hypot(_REGISTERED_REACH, unmatched * math.sqrt(1 - prior.matched_share))
    registered = prior.registered_ml / prior.volume_ml if prior.registered_ml and prior.matched_share else ratio
    low, high = min(ratio, registered), max(ratio, registered)
    # What no longer matches may all be gone.
    return low * (1 - prior.changed_share) * math.exp(-reach), high * math.exp(reach)


def _percent(ratio: float) -> float:
    return 100 * (ratio - 1)
