"""The limits of the true volume after corrections. Testing/benchmarks/outlines.py measures how often they hold.

Lengths of the range are in the logarithm of the volume. Marks that only confirm the outline tell nothing of its
volume, so the range narrows only as far as marks both cover the edge and move it.
"""

import math
from typing import NamedTuple

#: How far the range reaches each way once the marks tell all that they can.
_LEAST_REACH = 0.07
#: That is so from this product of the marked share of the edge and the share of marks that moved it.
_FULL_EVIDENCE = 1 / 3
#: Careless clicks leave an outline too small more often than too large, so they raise the low and the high limit by
#: this much, in full from this marked share on.
_RAISES, _RAISING_SHARE = (0.025, 0.06), 0.1
#: Corrections may overshoot, so the range also reaches back by this share of the change that they made.
_OVERSHOOT = 0.6


class Marks(NamedTuple):
    """What a person's points and curves tell of an outline."""

    #: The share of its edge that lies near one.
    covered_share: float = 0.0
    #: The share of their points that moved the edge by more than a careless click does.
    moving_share: float = 0.0


def corrected_range_ml(
    automatic_range_ml: tuple[float, float], automatic_ml: float, size_ml: float, marks: Marks, *, doubtful: bool
) -> tuple[float, float]:
    """The low and high limit of the true volume.

    Parameters
    ----------
    automatic_range_ml, automatic_ml
        The range and the volume of the automatic outline.
    size_ml
        The volume of the corrected one.
    marks
        Those that corrected it.
    doubtful
        Whether the corrections raised a doubt. The range then holds all of the automatic one too.
    """
    low_ml, high_ml = automatic_range_ml
    if doubtful:
        return min(low_ml * size_ml / automatic_ml, low_ml), max(high_ml * size_ml / automatic_ml, high_ml)
    evidence = min(marks.covered_share * marks.moving_share / _FULL_EVIDENCE, 1)
    low_raise, high_raise = (most * min(marks.covered_share / _RAISING_SHARE, 1) for most in _RAISES)
    down, up = math.log(automatic_ml / low_ml) - low_raise, math.log(high_ml / automatic_ml) + high_raise
    change = math.log(size_ml / automatic_ml)
    down += evidence * (_LEAST_REACH - down) + _OVERSHOOT * max(change, 0)
    up += evidence * (_LEAST_REACH - up) + _OVERSHOOT * max(-change, 0)
    return size_ml * math.exp(-down), size_ml * math.exp(up)
