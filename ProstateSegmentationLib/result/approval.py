"""A result's way from automatic, through corrected, to approved, and which doubts each step leaves."""

from dataclasses import replace

import SimpleITK as sitk

from ..imaging.masks import check_grid, fit_zones
from ..quality.assessment import GOES_ON, VOLUME_FLAGS, flags_with_outline
from .case import Result

#: Doubts about the outline, which a person's approval answers. Every other flag is a note about the scan.
OUTLINE_FLAGS = ("uncertain", "implausible_volume")


def with_outline(result: Result, gland: sitk.Image, zones: sitk.Image | None) -> Result:
    """A copy of a result that has a person's outline.

    Any approval is withdrawn. The doubts about the automatic outline stay until the next one, and the new outline
    is judged only by what it shows itself: its size, and whether the scan cuts it off.

    Parameters
    ----------
    result
        The result so far.
    gland
        Non-zero in the gland, on the scan's grid.
    zones
        On the same grid. They are cut or extended to fill the gland.
    """
    quality = result.quality
    flags = flags_with_outline((*quality.cleared, *quality.flags), gland, result.scan.image)
    quality = replace(quality, doubtful=bool(flags), flags=flags, cleared=())
    zones = fit_zones(gland, zones)
    return replace(result, gland=gland != 0, zones=zones, quality=quality, corrected=True, approval=None)


def as_it_stands(result: Result) -> Result:
    """A result whose zones and doubts are true to its masks, which a program may have replaced."""
    check_grid(result.gland, result.scan.image, "The gland and the scan")
    for region in result.regions:
        check_grid(region.mask, result.scan.image, f"'{region.structure.name}' and the scan")
    review = result.review
    if review == "approved":
        return result
    if review == "corrected":
        return with_outline(result, result.gland, result.zones)
    quality = result.quality
    if result.approval:
        flags = (*quality.cleared, *quality.flags)
        quality = replace(quality, doubtful=bool(flags), flags=flags, cleared=())
    zones = fit_zones(result.gland, result.zones)
    return replace(result, gland=result.gland != 0, zones=zones, quality=quality, approval=None)


def approve(result: Result) -> Result:
    """A copy of a result that a person has checked, with its zones and further regions.

    The doubts about the outline are cleared, and the notes about the scan stay. The copy is still doubtful if the
    scan cuts the gland off or has a wrong voxel size. Any later change to a mask, a region's name or category,
    or a measuring line withdraws the approval.

    Parameters
    ----------
    result
        It is not changed.
    """
    result = as_it_stands(result)
    flags = (*result.quality.cleared, *result.flags)
    cleared = tuple(flag for flag in flags if flag.code in OUTLINE_FLAGS or flag == GOES_ON)
    notes = tuple(flag for flag in flags if flag not in cleared)
    doubtful = any(flag.code in VOLUME_FLAGS for flag in notes)
    quality = replace(result.quality, doubtful=doubtful, flags=notes, cleared=cleared)
    return replace(result, quality=quality, approval=result.seal)
