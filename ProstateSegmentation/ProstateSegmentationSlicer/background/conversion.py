"""Between the library's results and their plain forms in `exchange`."""

import uuid
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import SimpleITK as sitk

from ProstateSegmentationLib.errors import Flag
from ProstateSegmentationLib.io.reading import Scan
from ProstateSegmentationLib.parameters import Parameters
from ProstateSegmentationLib.results.masks import fit_zones
from ProstateSegmentationLib.results.measurements import measure
from ProstateSegmentationLib.results.result import Quality, Result
from ProstateSegmentationLib.results.surfaces import surface

from .exchange import NO_ZONE, Drawing, Outcome, Volume


def masks(labels: Volume) -> tuple[sitk.Image, sitk.Image | None]:
    """The gland, and zones that fill it exactly."""
    image = labels.image()
    gland = image != 0
    return gland, fit_zones(gland, image)


def labels_of(gland: sitk.Image, zones: sitk.Image | None) -> Volume:
    return Volume.of(gland * NO_ZONE if zones is None else zones)


def draw(gland: sitk.Image, zones: sitk.Image | None) -> Drawing:
    zones = fit_zones(gland, zones)
    return Drawing(labels_of(gland, zones), measure(gland, zones).as_dict(), *surface(gland))


def outcome_of(result: Result, *, likelihood: bool = False) -> Outcome:
    drawing = draw(result.gland, result.zones)
    record = {
        "id": uuid.uuid4().hex,
        "digest": drawing.labels.digest,
        **asdict(result.quality),
        "contributions": result.contributions,
        "parameters": result.parameters.as_dict(),
        "library": result.library,
        "corrected": result.corrected,
        "notes": result.scan.notes,
    }
    return Outcome(
        drawing, record, Volume.of(result.likelihood) if likelihood and result.likelihood is not None else None
    )


def result_of(scan: Scan, labels: Volume, record: Mapping[str, Any]) -> Result:
    """A result rebuilt from an outline's record or a JSON report. The mask stands in for the likelihood."""
    gland, zones = masks(labels)
    return Result(
        scan=scan,
        gland=gland,
        zones=zones,
        likelihood=labels.holding((labels.voxels != 0).astype(np.float32)).image(),
        quality=Quality(
            record["estimated_dice"],
            record["doubtful"],
            tuple(Flag(flag["code"], flag["message"]) for flag in record["flags"]),
            tuple(record["review_slices"]),
            record["slice_axis"],
        ),
        contributions=record["contributions"],
        parameters=Parameters(**record["parameters"]),
        library=record["library"],
        timings_s={},
        corrected=record["corrected"],
    )


def in_voxel_order_of(image: sitk.Image, labels: Volume, record: dict[str, Any]) -> tuple[Volume, dict[str, Any]]:
    """An outline and its slice numbers, for an image that lies in the same place but has its axes in another order."""
    moved = sitk.Resample(labels.image(), image, sitk.Transform(), sitk.sitkNearestNeighbor)
    normal = np.reshape(labels.direction, (3, 3))[:, record["slice_axis"]]
    cosines = normal @ np.reshape(image.GetDirection(), (3, 3))
    axis = int(np.abs(cosines).argmax())
    slices = [index if cosines[axis] > 0 else image.GetSize()[axis] - 1 - index for index in record["review_slices"]]
    return Volume.of(moved), record | {"slice_axis": axis, "review_slices": slices}
