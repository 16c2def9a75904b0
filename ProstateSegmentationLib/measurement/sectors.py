"""The 38 sectors of PI-RADS v2.1 that lie in the gland, fitted to one patient's outline and zones."""

from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array, fill_from_nearest, largest_component
from ..imaging.geometry import box_around, image_around, image_like, spacing_mm, upright_crop
from ..imaging.masks import fit_zones
from ..structures import PERIPHERAL, Structure

LEVELS = ("base", "mid", "apex")
SIDES = ("right", "left")
#: The share of the gland that one zone needs, on one side of one level, to be worth dividing.
_LEAST_PART = 0.001
#: A gland of more voxels than this is divided on pixels of up to this size.
_MANY_VOXELS, _FINEST_MM = 200_000, 0.7


class Sector(NamedTuple):
    """One sector, with its SNOMED CT concept from DICOM's CID 6304."""

    #: Its value in the sector map.
    label: int
    side: str
    level: str
    region: str
    code: str
    meaning: str

    @property
    def name(self) -> str:
        """As a report gives it: "left mid PZpl"."""
        return f"{self.side} {self.level} {self.region}"

    @property
    def structure(self) -> Structure:
        return Structure(self.name, self.code, self.meaning, _COLOURS[self.region], label=self.label)


_COLOURS = {
    "PZa": (205, 232, 248),
    "PZpl": (168, 212, 240),
    "PZpm": (190, 200, 240),
    "TZa": (250, 243, 180),
    "TZp": (243, 224, 150),
    "AS": (218, 218, 218),
    "CZ": (190, 226, 190),
}
#: For each region, the pattern of its concepts' meanings, and their right and left codes at each of `LEVELS`.
_CONCEPTS = {
    "PZa": ("{Side} anterior {level} peripheral zone", "716904003 716905002 716919002 716920008 716936005 716937001"),
    "PZpl": (
        "{Side} posterolateral {level} peripheral zone",
        "716906001 716907005 716921007 716922000 716938006 716939003",
    ),
    "PZpm": (
        "{Side} posteromedial {level} peripheral zone",
        "836428004 836427009 716923005 716924004 716940001 716941002",
    ),
    "TZa": ("{Side} anterior {level} transition zone", "716896009 716897000 716913001 716914007 716930004 716931000"),
    "TZp": ("{Side} posterior {level} transition zone", "716898005 716899002 716915008 716916009 716932007 716933002"),
    "AS": (
        "{Side} {level} anterior fibromuscular stroma",
        "716892006 716893001 716909008 716910003 716926002 716927006",
    ),
    "CZ": ("Central zone of {side} half", "716900007 716901006"),
}


def _table() -> tuple[Sector, ...]:
    sectors: list[Sector] = []
    for level, adjective in zip(LEVELS, ("basal", "middle", "apical"), strict=True):
        for side in SIDES:
            for region, (pattern, codes) in _CONCEPTS.items():
                if region == "CZ" and level != "base":
                    continue
                code = codes.split()[2 * LEVELS.index(level) + SIDES.index(side)]
                meaning = pattern.format(Side=side.capitalize(), side=side, level=adjective)
                meaning += " prostate" if region == "CZ" else " of prostate"
                sectors.append(Sector(len(sectors) + 1, side, level, region, code, meaning))
    return tuple(sectors)


#: In the order of their labels: base to apex, right before left.
SECTORS = _table()


def sector_map(gland: sitk.Image, zones: sitk.Image | None = None) -> sitk.Image:
    """Divide a gland into its PI-RADS sectors.

    The PZ sectors fill the peripheral zone, and the others the transition zone. All other borders are geometric.
    The sides are parted by the patient's sagittal plane through the centroid. The levels are thirds of the axial
    slices; an end third that lacks a zone grows to reach it, short of the middle slice.

    Parameters
    ----------
    gland
        Non-zero in the gland, in any voxel order and at any tilt.
    zones
        1 peripheral and 2 transition, on the same grid. Without them, the peripheral zone is taken to be a rim of
        the usual shape behind and beside the rest.

    Returns
    -------
    SimpleITK.Image
        The `Sector.label`, 1 to 38, of each voxel of the gland, and 0 elsewhere, on the gland's grid.
    """
    box, zones = box_around(gland), fit_zones(gland, zones)
    crop = upright_crop(gland, box)
    mask = sitk.GetArrayViewFromImage(crop) != 0
    outer = None if zones is None else sitk.GetArrayFromImage(upright_crop(zones, box)) == PERIPHERAL.label
    step = int(_FINEST_MM // max(crop.GetSpacing()[:2])) if np.count_nonzero(mask) > _MANY_VOXELS else 1
    voxels = _coarsely(crop, mask, outer, step) if step > 1 else _divided(crop, mask, outer)
    in_own_order = sitk.Resample(image_like(voxels, crop), gland[box[::-1]], interpolator=sitk.sitkNearestNeighbor)
    return image_around(sitk.GetArrayViewFromImage(in_own_order), box, gland)


def _coarsely(crop: sitk.Image, mask: Array, outer: Array | None, step: int) -> Array:
    """Divide every ``step``-th row and column, and give each voxel the nearest sector of its own zone."""
    some, coarse = np.s_[:, ::step, ::step], crop[::step, ::step]
    labels = _divided(coarse, mask[some], None if outer is None else outer[some])
    voxels = np.zeros(mask.shape, np.uint8)
    for part in [mask] if outer is None else [outer, mask & ~outer]:
        filled = fill_from_nearest(labels * part[some] if part[some].any() else labels, spacing_mm(coarse))
        np.copyto(voxels, filled.repeat(step, 1).repeat(step, 2)[:, : mask.shape[1], : mask.shape[2]], where=part)
    return voxels


def _divided(crop: sitk.Image, mask: Array, outer: Array | None) -> Array:
    """The sectors of an upright gland, of which ``outer`` is the peripheral zone, if that is known."""
    index = np.argwhere(mask)
    body = largest_component(mask)[mask]
    slices, (left, front) = index[:, 0], _across(crop, index, body)
    peripheral = _usual_peripheral_zone(_levels(slices, body, []), left, front) if outer is None else outer[mask]
    sides = (left < 0, left >= 0)
    levels = _levels(slices, body, [side & zone for side in sides for zone in (peripheral, ~peripheral)])

    labels = np.zeros(len(index), np.uint8)
    for number, level in enumerate(LEVELS):
        for side, on_side in zip(SIDES, sides, strict=True):
            part = np.flatnonzero(on_side & (levels == number))
            regions = _regions(np.abs(left[part]), front[part], peripheral[part], ~peripheral[part], level)
            for sector in SECTORS:
                if (sector.side, sector.level) == (side, level):
                    labels[part[regions[sector.region]]] = sector.label
    voxels = np.zeros(mask.shape, np.uint8)
    voxels[mask] = labels
    return voxels


def _levels(slices: Array, body: Array, parts: list[Array]) -> Array:
    """Each voxel's place in `LEVELS`, from its upright slice. Islands apart from the ``body`` stretch no third.

    An end third that lacks one of the ``parts`` takes slices from the middle one, if that cures it.
    """
    first, last = slices[body].min(), slices[body].max()
    third = round((last + 1 - first) / 3)

    def end(depth: Array) -> Array:
        choices = (depth < count for count in range(third, (last - first) // 2 + 1))
        whole = (end for end in choices if all(np.mean(end & part) > _LEAST_PART for part in parts))
        return np.asarray(next(whole, depth < third))

    return np.asarray(1 - end(last - slices).astype(int) + end(slices - first))


def _across(crop: sitk.Image, index: Array, body: Array) -> tuple[Array, Array]:
    """How far each voxel lies to the patient's left and to the front: 0 in the middle, about 1 at its slice's edge."""
    axes = np.reshape(crop.GetDirection(), (3, 3))
    headings = np.array([[1, 0, 0], np.cross([1, 0, 0], axes[:, 2]), axes[:, 2]])
    offsets_mm = ((headings @ axes)[:, ::-1] * spacing_mm(crop)) @ index.T
    offsets_mm -= offsets_mm.mean(axis=1, where=body, keepdims=True)
    left_mm, front_mm, up_mm = offsets_mm
    # The line through the middle leans as the gland does.
    front_mm -= up_mm * (front_mm[body] @ up_mm[body]) / (up_mm[body] @ up_mm[body] + 1e-6)
    areas = np.bincount(index[:, 0])
    # An end slice may hold one small lobe, far from the middle, which must not be magnified.
    size = np.sqrt(np.maximum(areas / areas.max(), 0.4))[index[:, 0]]
    left, front = (along / size for along in (left_mm, front_mm))
    # An ellipse's radius is twice its points' standard deviation. Rounding keeps ties alike in every voxel order.
    return (left / (2 * left[body].std() + 1e-6)).round(6), (front / (2 * front[body].std() + 1e-6)).round(6)


def _usual_peripheral_zone(levels: Array, left: Array, front: Array) -> Array:
    """The voxels farthest from a point in front of the middle, in the usual share of each level."""
    distance, peripheral = np.hypot(left, front - 0.55), np.zeros(len(levels), bool)
    for number, share in enumerate((0.1, 0.25, 0.45)):
        peripheral |= _beyond(distance, 0, levels == number, (share, share))
    return peripheral


def _regions(lateral: Array, front: Array, outer: Array, inner: Array, level: str) -> dict[str, Array]:
    """The voxels of each region on one side of one level, of which ``outer`` are peripheral zone and ``inner`` not."""
    horn = _beyond(np.arctan2(front, lateral), 0, outer, (0.1, 0.5))
    posterolateral = _beyond(lateral, 0.45, outer & ~horn, (0.3, 0.75))
    stroma = _beyond(front - 0.5 * lateral, 0.5, inner, (0.05, 0.25))
    rest = inner & ~stroma
    central = _beyond(-front - 0.3 * lateral, 0.3, rest & (level == "base"), (0.1, 0.3))
    rest &= ~central
    anterior = _beyond(front, 0, rest, (0.15, 0.85))
    return {
        "PZa": horn,
        "PZpl": posterolateral,
        "PZpm": outer & ~horn & ~posterolateral,
        "TZa": anterior,
        "TZp": rest & ~anterior,
        "AS": stroma,
        "CZ": central,
    }


def _beyond(position: Array, border: float, among: Array, shares: tuple[float, float]) -> Array:
    """The voxels ``among`` some whose position is past a border. It gives way to keep their share within limits."""
    if not among.any():
        return among
    highest, lowest = np.quantile(position[among], [1 - shares[0], 1 - shares[1]])
    return np.asarray(among & (position >= np.clip(border, lowest, highest)))
