"""Read the results that releases up to 0.3.0 stored in scenes and batch folders."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import SimpleITK as sitk

from ..corrections.history import History
from ..corrections.outline import Outline, Start, quantized
from ..errors import Flag
from ..imaging.masks import fit_zones
from ..io.adc import Adc
from ..io.reading import Scan
from ..parameters import Parameters
from ..quality.assessment import mask_flags
from ..quality.quality import Quality
from .adc import adc_for, with_adc, with_study_adc
from .approval import with_approval
from .case import LibraryChoice, Result
from .editing import reconcile
from .psa import Psa
from .region import Region


def from_record(
    record: Mapping[str, Any],
    scan: Scan,
    gland: sitk.Image,
    zones: sitk.Image | None,
    regions: Sequence[Region] = (),
    *,
    likelihood: sitk.Image | None = None,
    history: History | None = None,
    psa: Psa | None = None,
    adc: Adc | None = None,
) -> Result:
    """A result from the record, or the JSON report, that such a release kept beside its masks.

    Parameters
    ----------
    record
        As it was stored. An approval in it is taken to cover all the other arguments.
    scan, gland, zones, regions
        The images that the record describes. If they were edited since, follow with `editing.with_outline`.
    likelihood, history, psa, adc
        What else the scene or folder kept. The history's present outline must be ``gland`` and ``zones``.
    """
    flags = tuple(Flag(**flag) for flag in (*record.get("cleared_flags", ()), *record["flags"]))
    was_cut_off = any(flag.code == "cut_off" for flag in flags)
    # A range was only ever of the automatic outline.
    limits = None if record["corrected"] else record.get("volume_range_ml")
    quality = Quality(
        record["estimated_dice"],
        # Before 0.3.0, a gland that was cut off was flagged but not doubtful.
        record["doubtful"] or bool(flags),
        flags,
        tuple(record["review_slices"]),
        record["slice_axis"],
        (limits[0], limits[1]) if limits else None,
        may_continue=was_cut_off and all(flag.code != "cut_off" for flag in mask_flags(gland, scan.image)),
    )
    gland, zones = gland != 0, fit_zones(gland, zones)
    start = Start(Outline.of(gland, zones), record["corrected"], quantized(likelihood))
    result = Result(
        scan,
        gland,
        zones,
        quality,
        record["contributions"],
        Parameters(**record["parameters"]),
        record["library"],
        timings_s={},
        corrected=record["corrected"],
        regions=tuple(regions),
        lines={name: (tuple(start), tuple(end)) for name, (start, end) in record.get("placed_lines", {}).items()},
        adc=adc,
        psa=psa,
        history=history or History.starting(start),
        library_choice=LibraryChoice() if record["library"] else None,
    )
    result = reconcile(result)
    if record.get("review") != "approved":
        return with_study_adc(result)
    if result.lesions:
        # The reader approved the figures of the map as it was acquired, and as it was named.
        approved_map = replace(adc_for(scan, adc), needs_proof=False)
        result = with_adc(result, approved_map, shift_mm=None if approved_map.image is None else (0, 0, 0))
    return with_approval(result, None, None)
