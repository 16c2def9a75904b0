"""A case's serum PSA."""

import re
from dataclasses import dataclass

from ..errors import InputError

HIGHEST_PSA = 100_000


@dataclass(frozen=True)
class Psa:
    """A PSA and where it came from."""

    ng_per_ml: float
    #: "typed" by a person, or from a cohort's "list". A rerun with a corrected list replaces only the second kind.
    source: str = "typed"


def check_psa(value: float | str | None) -> float | None:
    """A PSA in ng/mL from a number or typed text, with a decimal point or comma. None stays None."""
    if value is None:
        return None
    if isinstance(value, str):
        value = re.sub(r"(?i)(?<=\d)\s*ng/ml\s*$", "", value)
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2},\d{3}", value.strip()):
        raise InputError(f"The comma in the PSA {value!r} may mark thousands; give ng/mL without a comma.")
    try:
        psa = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        psa = float("nan")
    if isinstance(value, bool) or not 0 <= psa <= HIGHEST_PSA:
        raise InputError(f"The PSA is {value!r}, but must be a number of ng/mL from 0 to {HIGHEST_PSA}.")
    return psa
