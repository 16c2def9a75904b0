"""What the data set needs of a case beside its masks: the structures to measure, and the aligned ADC map."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import SimpleITK as sitk

from ... import structures
from ..._shared.arrays import enclosing_box
from ...imaging.geometry import image_like, nonzero_box, spacing_mm
from ...io.writing import write_image
from ...result.adc import with_adc
from ...result.case import Result
from ..layout import ADC, GLAND, ZONES, adc_mask
from .masks import region_files

#: The map is written this far around the structures, for pyradiomics's filters.
_MARGIN_MM = 20.0
#: A structure is measured on the map only if that has values in this share of it.
_LEAST_COVERED = 0.5


class _Structure(NamedTuple):
    name: str
    file: str
    mask: sitk.Image
    label: int = 1


def list_structures(result: Result, adc_folder: Path | None) -> list[dict[str, Any]]:
    """The gland, its zones and its lesions that are not empty, as a row lists them.

    Given a folder, the aligned ADC map is written there, with their masks where it has values.
    """
    listed = [_Structure(structures.GLAND.name, GLAND, result.gland)]
    if result.zones is not None:
        voxels = sitk.GetArrayViewFromImage(result.zones)
        part = voxels[nonzero_box(voxels)]
        listed += [
            _Structure(one.name, ZONES, result.zones, one.label) for one in structures.ZONES if one.label in part
        ]
    for file, region in zip(region_files(result), result.regions, strict=True):
        if region.structure.is_lesion and not region.is_empty:
            listed.append(_Structure(region.structure.name, file, region.mask != 0))
    covered = _write_adc(result, listed, adc_folder) if adc_folder else [False] * len(listed)
    return [
        {"name": one.name, "file": one.file, "label": one.label, "has_adc": has_adc}
        for one, has_adc in zip(listed, covered, strict=True)
    ]


def _write_adc(result: Result, listed: list[_Structure], folder: Path) -> list[bool]:
    """On the scan's voxels around the structures, in 10^-6 mm²/s. Returns whether each structure can be measured."""
    adc = (result if result.adc else with_adc(result)).adc
    if adc is None or adc.aligned is None:
        return [False] * len(listed)
    box = enclosing_box(nonzero_box(sitk.GetArrayViewFromImage(one.mask)) for one in listed)
    margin = np.ceil(_MARGIN_MM / spacing_mm(result.gland)).astype(int)
    first = np.maximum(np.array([side.start for side in box]) - margin, 0)
    last = np.array([side.stop for side in box]) + margin
    crop = tuple(map(slice, first.tolist(), last.tolist()))[::-1]
    # Each voxel takes the map's own value at its place, so that none is blended with a failed fit's zero.
    image = sitk.Resample(adc.aligned, result.gland[crop], interpolator=sitk.sitkNearestNeighbor)
    write_image(image, folder / ADC)
    has_value, covered = sitk.GetArrayViewFromImage(image) > 0, []
    for one in listed:
        labels = sitk.GetArrayFromImage(one.mask[crop])
        covered.append(bool(has_value[labels == one.label].mean() >= _LEAST_COVERED))
        write_image(image_like(labels * has_value, image), folder / adc_mask(one.file))
    return covered
