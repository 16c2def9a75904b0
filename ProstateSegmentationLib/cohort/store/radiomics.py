"""What the data set needs of a case beside its masks: the aligned ADC map, and the structures to measure."""

from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from ... import structures
from ..._shared.arrays import Array
from ...imaging.compressed import CompressedImage
from ...imaging.geometry import Geometry, nonzero_box
from ...io.writing import write_image
from ...result.adc import with_adc
from ...result.case import Result
from ..layout import ADC, GLAND, ZONES
from .masks import region_files

#: The map is written this far around the structures, for pyradiomics's filters.
_MARGIN_MM = 20.0
#: A structure is measured on the map only if that has values in this share of it.
_LEAST_COVERED = 0.95


def write_adc(result: Result, folder: Path) -> Array | None:
    """Write a case's aligned ADC map on its scan's grid, in 10^-6 mm²/s, and return its voxels. None without one."""
    adc = (result if result.adc else with_adc(result)).adc
    if adc is None or adc.aligned is None:
        return None
    scan = result.scan.image
    boxes = [nonzero_box(sitk.GetArrayViewFromImage(one)) for one in (result.gland, *(r.mask for r in result.lesions))]
    box = []
    for sides, spacing_mm, size in zip(
        zip(*boxes, strict=True), scan.GetSpacing()[::-1], scan.GetSize()[::-1], strict=True
    ):
        margin = int(np.ceil(_MARGIN_MM / spacing_mm))
        box.append(
            slice(max(min(one.start for one in sides) - margin, 0), min(max(one.stop for one in sides) + margin, size))
        )
    # As in the reports, each voxel takes the map's own value at its place.
    part = sitk.Resample(adc.aligned, result.gland[tuple(box[::-1])], interpolator=sitk.sitkNearestNeighbor)
    voxels = sitk.GetArrayViewFromImage(part).round().clip(0, np.iinfo(np.int16).max).astype(np.int16)
    image = CompressedImage.of_voxels(voxels, Geometry.of(scan), tuple(side.start for side in box))
    write_image(image.image(), folder / ADC)
    return image.voxels()


def list_structures(result: Result, adc: Array | None) -> list[dict[str, Any]]:
    """The gland, its zones and its lesions that are not empty, as a row lists them. ``adc`` is from `write_adc`."""
    masks = [(structures.GLAND.name, GLAND, result.gland, 1)]
    if result.zones is not None:
        masks += [(zone.name, ZONES, result.zones, zone.label) for zone in structures.ZONES]
    for file, region in zip(region_files(result), result.regions, strict=True):
        if region.structure.is_lesion:
            masks.append((region.structure.name, file, region.mask != 0, 1))
    listed = []
    for name, file, mask, label in masks:
        voxels = sitk.GetArrayViewFromImage(mask)
        box = nonzero_box(voxels)
        if (inside := voxels[box] == label).any():
            has_adc = adc is not None and bool(np.mean(adc[box][inside] > 0) >= _LEAST_COVERED)
            listed.append({"name": name, "file": file, "label": label, "has_adc": has_adc})
    return listed
