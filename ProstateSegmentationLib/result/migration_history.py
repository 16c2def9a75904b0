"""Read the history of corrections that the Slicer module of release 0.3.0 stored in scenes and batch folders."""

import base64
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array
from ..corrections.corrections import Corrections
from ..corrections.history import History, Step
from ..corrections.outline import Outline, Start, quantized
from ..imaging.compressed import CompressedImage
from ..imaging.geometry import Geometry, image_like
from ..imaging.masks import fit_zones
from ..io.reading import Scan


def history_from_json(plain: Mapping[str, Any], scan: Scan, likelihood: sitk.Image | None) -> History | None:
    """The same steps as today's history.

    Parameters
    ----------
    plain
        With ``grid``, ``starts``, ``steps``, ``applied`` and ``position``.
    scan
        The scan that was corrected.
    likelihood
        The automatic outline's, if it was stored.

    Returns
    -------
    History or None
        None if it was made on another grid.
    """
    grid = Geometry.of(scan.image)
    if not geometry_from_json(plain["grid"]).matches(grid):
        return None
    levels = quantized(likelihood)
    starts = tuple(
        Start(outline_from_labels(decode_runs(one["labels"], grid), scan), one["record"]["corrected"], levels)
        for one in plain["starts"]
    )
    steps = []
    for position, step in enumerate(plain["steps"]):
        strokes = CompressedImage.of_voxels(decode_runs(step["brush"], grid), grid) if step["brush"] else None
        corrections = _corrections(step["marks"], strokes)
        outline = None
        if position == plain["position"]:
            outline = outline_from_labels(decode_runs(plain["applied"], grid), scan)
        elif not corrections.without(_corrections(plain["starts"][step["start"]]["marks"])):
            outline = starts[step["start"]].outline
        lines = {name: (tuple(start), tuple(end)) for name, (start, end) in step["marks"]["lines"].items()}
        steps.append(Step(step["start"], corrections, outline, lines))
    return History(starts, tuple(steps), plain["position"])


def geometry_from_json(grid: Sequence[float]) -> Geometry:
    """From the (z, y, x) shape, the origin, the spacing and the direction, in one list."""
    return Geometry(tuple(map(int, grid[2::-1])), tuple(grid[3:6]), tuple(grid[6:9]), tuple(grid[9:]))


def decode_runs(text: str, grid: Geometry) -> Array:
    """The (z, y, x) voxels of run-length-encoded labels."""
    lengths, values = np.frombuffer(zlib.decompress(base64.b64decode(text)), "<u4").reshape(2, -1)
    return np.repeat(values.astype(np.uint8), lengths).reshape(grid.size[::-1])


def outline_from_labels(labels: Array, scan: Scan) -> Outline:
    """From (z, y, x) labels in which 1 and 2 are the zones, and 3 is gland in neither."""
    image = image_like(labels, scan.image)
    gland = image != 0
    return Outline.of(gland, fit_zones(gland, image) if labels.any() else None)


def _corrections(marks: Mapping[str, Any], strokes: CompressedImage | None = None) -> Corrections:
    return Corrections(marks["curves"], marks["edge_points"], marks["apex_slice"], marks["base_slice"], strokes)
