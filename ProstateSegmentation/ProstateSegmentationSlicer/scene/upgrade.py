"""Bringing a result that release 0.1.0 or 0.2.0 saved in a scene into today's form."""

import base64
import hashlib
import zlib
from typing import Any

import numpy as np

from ..background.exchange import Volume
from . import nodes, segments
from .history import History, Start, Step
from .marks import Marks, among
from .result_nodes import ResultNodes


def upgrade(result: ResultNodes) -> None:
    """Change a result's attributes, if they are old, and no voxel. Its Undo Refine becomes a step of its history."""
    segmentation = result.segmentation
    if nodes.kept_text(segmentation, "history"):
        return
    record, shown, previous, written = (
        nodes.kept(segmentation, name) for name in ("record", "shown", "previous", "written")
    )
    grid = nodes.read_volume(result.volume)
    written = _labels(written, grid).as_text()
    labels = segments.read_labels(segmentation, result.volume, written)
    present = _start(labels, record)
    history = History.starting(grid.grid, present)
    if previous and (other := _labels(previous["labels"], grid)).voxels.any():
        history.starts.insert(previous["undone"], _start(other, previous["record"]))
        history.steps = [Step(start.marks, start=number) for number, start in enumerate(history.starts)]
        history.position = 0 if previous["undone"] else 1
    # The figures stand only if the scene was saved after they had caught up with the segments.
    shown |= {"labels": present.labels if _digest(labels) == shown.pop("digest") else ""}
    shown |= {"added": segments.added_digest(segmentation, result.volume)}
    origin = {"notes": record["notes"], "library_file": record["options"]["library"] or ""}
    kept = {"record": present.record, "shown": shown, "written": written, "origin": origin, "previous": None}
    for name, value in (kept | {"history": history.as_json()}).items():
        nodes.keep(segmentation, name, value)

    # The curves were the volume's. Those that this outline follows become its own.
    drawn = [curve for curve in nodes.all_linked(result.volume, "curve") if curve.GetNumberOfDefinedControlPoints() > 2]
    own = [curve for curve in drawn if among(nodes.read_curve(curve, result.volume), present.marks.curves)]
    result.choose_curves(own)
    nodes.link_all(result.volume, "curve", [curve for curve in drawn if curve not in own])
    result.write_marks(present.marks)
    segments.describe_own(segmentation)
    for line in result.lines.values():
        line.SetLocked(False)


def _labels(text: str, grid: Volume) -> Volume:
    """Empty if the volume has been resampled since."""
    voxels = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8)
    shape = grid.voxels.shape
    return grid.holding(voxels.reshape(shape) if voxels.size == grid.voxels.size else np.zeros(shape, np.uint8))


def _digest(labels: Volume) -> str:
    return hashlib.sha256(np.ascontiguousarray(labels.voxels).data).hexdigest()[:16]


def _start(labels: Volume, record: dict[str, Any]) -> Start:
    """Curves that were painted over are left out, as following them again would take those strokes back."""
    edited = _digest(labels) != record["digest"]
    corrected = record["corrected"] or edited
    kept = {key: value for key, value in record.items() if key not in ("id", "digest", "notes", "options", "curves")}
    kept |= {
        "corrected": corrected,
        "review": "corrected" if corrected else "automatic",
        "doubtful": record["doubtful"] or bool(record["flags"]),
    }
    return Start(labels.as_text(), kept, Marks(curves=[] if edited else record.get("curves", [])))
