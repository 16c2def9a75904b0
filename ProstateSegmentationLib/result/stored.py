"""A case's one stored form, which batch folders, drafts, scenes and worker processes all use."""

import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..errors import InputError
from ..imaging.geometry import Geometry
from ..io.reading import Scan
from .case import Result
from .editing import reconcile
from .encoding import decode, decode_fields, encode

FORMAT = "ProstateSegmentation case"
FORMAT_VERSION = 1
_MALFORMED = (KeyError, IndexError, TypeError, AttributeError, ValueError, RuntimeError, zlib.error)


class OtherScanError(InputError):
    """A stored case belongs to another scan."""


def to_stored(result: Result) -> dict[str, Any]:
    """All of a result but its scan and its stages' maps, as plain JSON values.

    The scan is known by its digest and grid.
    """
    result = reconcile(result)
    scan = {"digest": result.scan.digest, "grid": encode(Geometry.of(result.scan.image))}
    return {"format": FORMAT, "version": FORMAT_VERSION, "scan": scan, "result": encode(result)}


def from_stored(stored: Mapping[str, Any], scan: Scan) -> Result:
    """A result again, with its history and any approval.

    Parameters
    ----------
    stored
        From `to_stored`.
    scan
        The scan that it was made on.

    Raises
    ------
    OtherScanError
        If the scan has other voxels or another grid.
    InputError
        If the stored form is damaged, or of a later release.
    """
    try:
        if stored["version"] > FORMAT_VERSION:
            raise InputError("This case was saved by a later release; upgrade ProstateSegmentation to open it.")
        if not is_of_scan(stored, scan):
            raise OtherScanError("This outline was made on another scan; open it with its own, or segment this one.")
        return _decoded(stored["result"], scan)
    except InputError:
        raise
    except _MALFORMED as error:
        raise InputError("The saved case is damaged; restore it from a backup.") from error


def is_of_scan(stored: Mapping[str, Any], scan: Scan) -> bool:
    """Whether a stored case was made on a scan with these voxels and this grid."""
    grid = Geometry.of(scan.image)
    return stored["scan"]["digest"] == scan.digest and decode(Geometry, stored["scan"]["grid"], grid).matches(grid)


def _decoded(plain: Mapping[str, Any], scan: Scan) -> Result:
    values = decode_fields(Result, plain, Geometry.of(scan.image))
    result = Result(scan, *values["history"].outline.images(), **values)
    if result.approval is None:
        return result
    # Only an approval that held was stored. Its digest is made again, as grids may have lost digits since.
    return replace(result, approval=replace(result.approval, digest=result.digest))
