"""The tasks that involve nodes: what each sends to the child process, and what it makes of the reply."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ProstateSegmentationLib._shared.files import PathLike
from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.parameters import Parameters

from .background.exchange import Array, Outcome, Volume
from .background.process import python_slicer
from .background.worker import Task
from .scene import nodes
from .scene.nodes import Node
from .scene.outline import Outline

GivenParameters = Parameters | Mapping[str, Any] | None


def absolute(path: PathLike | None) -> str | None:
    """The child process may have another working folder."""
    return os.path.abspath(path) if path else None  # noqa: PTH100


def method_options(
    library: PathLike | None = None, parameters: GivenParameters = None, atlases: Iterable[str] | None = None
) -> dict[str, Any]:
    """The library's own keywords, checked and ready for JSON."""
    return {
        "library": absolute(library),
        "parameters": Parameters.of(parameters).as_dict(),
        "atlases": None if atlases is None else [atlases] if isinstance(atlases, str) else list(atlases),
    }


def demo() -> Task:
    return Task("demo", {}, lambda volume: nodes.add_volume(volume, "Synthetic demo"))


def segment(volume: Node, curves: Node | Iterable[Node], options: dict[str, Any], likelihood: bool = False) -> Task:
    source = nodes.read_source(volume)
    grid, points = source.volume.grid, _read_curves(curves, volume)

    def finish(outcome: Outcome) -> Outline:
        if not nodes.read_volume(volume).lies_on(grid):
            raise InputError("The volume was moved or resampled during the run; segment it again.")
        outcome.record.update(options=options, curves=[one.tolist() for one in points])
        return Outline.create(volume, outcome)

    arguments = {"source": source, "seed_curves": points or None, "likelihood": likelihood}
    return Task("segment", arguments | options, finish, needs=(volume,))


def refine(outline: Outline, curves: Node | Iterable[Node]) -> Task:
    labels, record, points = _labels(outline), outline.record, _read_curves(curves, outline.volume)
    if not points:
        raise InputError("There is no curve to apply; draw one on the gland's true edge first.")

    def finish(outcome: Outcome) -> Outline:
        now = outline.labels()
        if now.digest != labels.digest or not now.lies_on(labels.grid):
            raise InputError("The outline changed during Refine, so it was left as it is; refine it again.")
        outcome.record.update(options=record["options"], curves=[one.tolist() for one in points])
        outline.replace(outcome.drawing, outcome.record)
        return outline

    arguments = {"source": nodes.read_source(outline.volume), "labels": labels, "record": record, "curves": points}
    return Task("refine", arguments, finish, needs=(outline.volume, outline.segmentation))


def export(
    outline: Outline, reports: Iterable[PathLike] = (), psa: Any = None, case: str = "", **files: PathLike
) -> Task:
    """The keywords are those of the library's `Outputs`."""
    if "likelihood" in files:
        raise InputError("The likelihood is not exported from a scene; save its node with Slicer's Save instead.")
    labels, record = _labels(outline), outline.record
    record["corrected"] |= outline.edited
    arguments = {
        "source": nodes.read_source(outline.volume),
        "labels": labels,
        "record": record,
        "inputs": list(filter(None, [nodes.stored_file(outline.volume), record["options"]["library"]])),
        "reports": tuple(map(absolute, [reports] if isinstance(reports, str | Path) else reports)),
        "psa": psa,
        "case": case,
    }
    return Task("export", arguments | {kind: absolute(path) for kind, path in files.items()}, cancellable=False)


def add_atlas(outline: Outline, library: PathLike) -> Task:
    arguments = {"path": absolute(library), "labels": _labels(outline), "source": nodes.read_source(outline.volume)}
    return Task("add_atlas", arguments, cancellable=False)


def segment_folder(folder: PathLike, output: PathLike, options: dict[str, Any], **files: PathLike | None) -> Task:
    """``files`` are the PSA list and the folder of references."""
    paths = {name: absolute(path) for name, path in {"folder": folder, "output": output, **files}.items()}
    return Task("segment_folder", paths | options | {"python": python_slicer()})


def _labels(outline: Outline) -> Volume:
    labels = outline.update(tidy=True)
    if outline.measurements is None:
        raise InputError("The Prostate segment is empty or deleted; undo that edit, or segment the scan again.")
    return labels


def _read_curves(curves: Node | Iterable[Node], volume: Node) -> list[Array]:
    given = [] if curves is None else curves if isinstance(curves, Iterable) else [curves]
    return [nodes.read_curve(curve, volume) for curve in given]
