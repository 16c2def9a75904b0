"""A result's structures as the SEG, the RTSTRUCT and the SR hold them, each cropped to its own box."""

import uuid
from collections import Counter
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from ..._shared.arrays import Array, millilitres
from ...comparison.lesions import tracking_uids
from ...imaging.geometry import nonzero_box
from ...io.dicom.stack import Stack
from ...result.case import Result
from ...result.region import Region
from ...structures import GLAND, ZONES, Structure
from .source import check_names, check_source, stacked


@dataclass(frozen=True, eq=False)
class Segment:
    """One structure, which has the same number in every object."""

    #: From 1.
    number: int
    structure: Structure
    #: True in the structure, as (slice, row, column) in the order of the stack, from the index ``first`` on.
    voxels: Array
    first: tuple[int, ...]
    #: AUTOMATIC, SEMIAUTOMATIC or MANUAL.
    algorithm_type: str
    #: The same in every export of a series, as long as the structure keeps its name. A paired lesion has the prior's.
    tracking_uid: str
    volume_ml: float
    #: None for the gland and its zones.
    region: Region | None

    def planes(self) -> dict[int, Array]:
        """Its part of each slice that it reaches, by the slice's index in the stack."""
        return {index: plane for index, plane in enumerate(self.voxels, self.first[0]) if plane.any()}


def segments(result: Result) -> list[Segment]:
    """The gland, the zones that it has, and then each further region, of a `Findings.result`."""
    stack = check_source(result.scan)
    check_names(region.structure.name for region in result.regions)
    gland, first = _cropped(result.gland, stack)
    parts: list[tuple[Structure, Array, tuple[int, ...], Region | None]] = [(GLAND, gland != 0, first, None)]
    if result.zones is not None:
        zones, first = _cropped(result.zones, stack)
        parts += [(zone, voxels, first, None) for zone in ZONES if (voxels := zones == zone.label).any()]
    for region in result.regions:
        voxels, first = _cropped(region.mask, stack)
        parts.append((_described(region), voxels != 0, first, region))

    found, uses, lesion_uids = [], Counter[str](), tracking_uids(result)
    keys = Counter(region.key for region in result.regions)
    for number, (structure, voxels, first, own) in enumerate(parts, 1):
        uses[structure.name] += 1
        uid = uid_of(f"{stack.series.uid} {uses[structure.name]} {structure.name}")
        if own and keys[own.key] == 1:
            uid = lesion_uids.get(own.key, uid)
        made = "MANUAL" if own else _algorithm_type(result, structure)
        volume_ml = millilitres(np.count_nonzero(voxels), result.gland.GetSpacing())
        found.append(Segment(number, structure, voxels, first, made, uid, volume_ml, own))
    return found


def _cropped(labels: sitk.Image, stack: Stack) -> tuple[Array, tuple[int, ...]]:
    """A copy of the box around an image's labels, in the order of the stack, and the index of its first voxel."""
    image = stacked(labels, stack)
    voxels = sitk.GetArrayViewFromImage(image)
    box = nonzero_box(voxels)
    return np.array(voxels[box]), tuple(side.start for side in box)


def _algorithm_type(result: Result, structure: Structure) -> str:
    """A library that outlined no gland has estimated the zones within a person's outline."""
    if result.library is None or (result.quality.estimated_dice is None and structure == GLAND):
        return "MANUAL"
    return "SEMIAUTOMATIC" if result.corrected else "AUTOMATIC"


def _described(region: Region) -> Structure:
    """A lesion's description gives the reader's category."""
    if region.category is None:
        return region.structure
    return region.structure._replace(description=f"PI-RADS {region.category}")


def uid_of(text: str) -> str:
    """A UID that is always the same for the same text."""
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, text).int}"
