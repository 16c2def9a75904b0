"""Reading a case's masks back, as other programs may have saved them."""

from pathlib import Path

import SimpleITK as sitk

from ...errors import InputError
from ...io.labels import read_mask
from ...io.labels.outline import read_outline
from ...io.reading import Scan, read_image
from ...result.case import Result
from ..layout import GLAND, REGION, ZONES, safe_name
from .records import CaseState


def region_files(result: Result) -> list[str]:
    """The name of each region's mask."""
    names = (safe_name(region.structure.name, 20) for region in result.regions)
    return [f"{REGION}{number}-{name}.nii.gz" for number, name in enumerate(names, 1)]


def read_gland_and_zones(
    state: CaseState, scan: Scan, stored: Result | None = None
) -> tuple[sitk.Image, sitk.Image | None]:
    """The outline in a case's files. If only the zones were edited, the gland follows them.

    A mask that was not edited is taken from the ``stored`` result, if there is one.
    """
    folder, edited = state.folder, state.edited
    if stored and ZONES not in edited:
        zones = stored.zones
    else:
        zones = _read_zones(folder / ZONES, scan) if ZONES in state.record.files and (folder / ZONES).exists() else None
    if zones is not None and ZONES in edited and GLAND not in edited:
        gland = zones != 0
    elif stored and GLAND not in edited:
        gland = stored.gland
    elif (folder / GLAND).is_file():
        gland, _ = read_outline(folder / GLAND, scan)
    else:
        raise InputError(f"{folder / GLAND} is missing; restore it, or delete that folder to segment the scan again.")
    if not sitk.GetArrayViewFromImage(gland).any():
        raise InputError(f"The gland in {folder} is empty; undo that edit, or delete the folder to segment it again.")
    return gland, zones


def read_region(path: Path, scan: Scan) -> sitk.Image | None:
    """A region's mask, unless its file is gone."""
    return read_mask(path, scan) if path.exists() else None


def _read_zones(path: Path, scan: Scan) -> sitk.Image:
    """An editor may have cropped the image. A zone that a person erased is no fault."""
    zones = read_image(path)
    if zones.GetDimension() != 3:
        raise InputError(f"{path} is no longer a 3D image; undo that edit.")
    return sitk.Resample(zones, scan.image, interpolator=sitk.sitkNearestNeighbor, outputPixelType=sitk.sitkUInt8)
