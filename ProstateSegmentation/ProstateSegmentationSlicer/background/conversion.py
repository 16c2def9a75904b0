"""Between the library's results and their plain forms in `exchange`."""

import base64
import zlib
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from ProstateSegmentationLib.imaging.masks import fit_zones
from ProstateSegmentationLib.io.reading import Scan
from ProstateSegmentationLib.result.case import Result
from ProstateSegmentationLib.result.migration import from_record
from ProstateSegmentationLib.result.record import as_record
from ProstateSegmentationLib.result.region import Region

from .exchange import NO_ZONE, AddedSegment, PlainResult, Volume


def masks(labels: Volume) -> tuple[sitk.Image, sitk.Image | None]:
    """The gland, and zones that fill it exactly."""
    image = labels.image()
    gland = image != 0
    return gland, fit_zones(gland, image)


def as_label(labels: Volume) -> tuple[sitk.Image, str]:
    """A label for the library to read, and what its values mean."""
    gland, zones = masks(labels)
    return (gland, "gland=1") if zones is None else (zones, "pz=1,tz=2")


def labels_of(result: Result) -> Volume:
    """The gland and its zones as one array."""
    return Volume.of(result.gland * NO_ZONE if result.zones is None else result.zones)


def plain(result: Result, *, likelihood: bool = False) -> PlainResult:
    """All of a result that a scene keeps. ``likelihood`` asks for that map as a node too."""
    return PlainResult(
        labels_of(result),
        as_record(result),
        tuple(AddedSegment(region.structure, Volume.of(region.mask), region.category) for region in result.regions),
        Volume.of(result.likelihood) if likelihood and result.likelihood is not None else None,
        result.scan.notes,
        "" if result.likelihood is None else _packed(result.likelihood),
    )


def _packed(likelihood: sitk.Image) -> str:
    levels = (255 * sitk.GetArrayViewFromImage(likelihood)).round().astype(np.uint8)
    return base64.b64encode(zlib.compress(levels.tobytes(), 3)).decode()


def unpacked(likelihood: str, grid: Volume) -> sitk.Image | None:
    """The image of a `PlainResult.packed_likelihood`, if there is one."""
    if not likelihood:
        return None
    levels = np.frombuffer(zlib.decompress(base64.b64decode(likelihood)), np.uint8)
    return grid.holding(levels.reshape(grid.voxels.shape) / np.float32(255)).image()


def result_of(scan: Scan, kept: PlainResult) -> Result:
    """The library's result again, for a scan on the same grid."""
    regions = [Region(one.structure, one.mask.image(), one.category) for one in kept.added]
    return from_record(kept.record, scan, *masks(kept.labels), regions)


def in_voxel_order_of(image: sitk.Image, kept: PlainResult) -> PlainResult:
    """A result with its slice numbers, for an image that lies in the same place but has its axes in another order."""

    def moved(volume: Volume) -> Volume:
        return Volume.of(sitk.Resample(volume.image(), image, sitk.Transform(), sitk.sitkNearestNeighbor))

    normal = np.reshape(kept.labels.direction, (3, 3))[:, kept.record["slice_axis"]]
    cosines = normal @ np.reshape(image.GetDirection(), (3, 3))
    axis = int(np.abs(cosines).argmax())
    last = image.GetSize()[axis] - 1
    slices = [index if cosines[axis] > 0 else last - index for index in kept.record["review_slices"]]
    return PlainResult(
        moved(kept.labels),
        kept.record | {"slice_axis": axis, "review_slices": slices},
        tuple(replace(one, mask=moved(one.mask)) for one in kept.added),
    )
