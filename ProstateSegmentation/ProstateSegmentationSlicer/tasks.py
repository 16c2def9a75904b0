"""The tasks that involve nodes: what each sends to the child process, and what it makes of the reply."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from ProstateSegmentationLib._shared.files import PathLike
from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.parameters import Parameters

from .background.exchange import Array, Exported, PlainResult
from .background.process import python_slicer
from .background.worker import Task
from .scene import adc, database, lesions, nodes, study
from .scene.marks import Marks
from .scene.nodes import Node
from .scene.outline import Outline

GivenParameters = Parameters | Mapping[str, Any] | None
#: How the name of each DICOM object's file or folder ends, by the keyword of the library's `Outputs`.
DICOM_ENDINGS = {"dicom_seg": ".seg.dcm", "rtstruct": ".rtstruct.dcm", "dicom_sr": ".sr.dcm", "dicom_report": "-pages"}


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


def warm_up(library: PathLike | None) -> Task:
    return Task("warm_up", {"library": absolute(library)})


def segment(volume: Node, curves: Node | Iterable[Node], options: dict[str, Any], likelihood: bool = False) -> Task:
    source = nodes.read_source(volume)
    grid, points = source.volume.grid, read_curves(curves, volume)

    def finish(kept: PlainResult) -> Outline:
        if not nodes.read_volume(volume).lies_on(grid):
            raise InputError("The volume was moved or resampled during the run; segment it again.")
        return Outline.create(volume, kept, Marks(curves=[one.tolist() for one in points]), options["library"] or "")

    arguments = {"source": source, "seed_curves": points or None, "likelihood": likelihood}
    return Task("segment", arguments | options, finish, needs=(volume,))


def export(outline: Outline, *outputs: Mapping[str, Any]) -> Task:
    """Each of ``outputs`` holds keywords of the library's `Outputs`. The task's value is an `Exported`."""
    arguments = {
        "kept": outline.plain(),
        "source": study.read_with_study(outline.volume),
        "inputs": list(filter(None, [nodes.stored_file(outline.volume), outline.library_file])),
        "outputs": [{"adc": _adc_of(outline)} | _with_absolute_paths(**keywords) for keywords in outputs],
    }
    return Task("export", arguments, cancellable=False)


def add_to_database(outline: Outline, kinds: Iterable[str], cleanup: ExitStack, **keywords: Any) -> Task:
    """``kinds`` are keys of `DICOM_ENDINGS`. The caller closes ``cleanup`` when the task has ended."""
    kinds = [kinds] if isinstance(kinds, str) else list(kinds)
    if not kinds or set(kinds) - DICOM_ENDINGS.keys():
        raise InputError(f"Name the objects to add, from {', '.join(DICOM_ENDINGS)}.")
    folder = database.incoming_folder(cleanup)

    def finish(written: Exported) -> Exported:
        return replace(written, files=database.add(written.files))

    files = {kind: folder / f"prostate{DICOM_ENDINGS[kind]}" for kind in kinds}
    return replace(export(outline, files | keywords), finish=finish)


def report_text(outline: Outline, psa: Any = None, case: str = "") -> Task:
    arguments = {"kept": outline.plain(), "source": study.read_with_study(outline.volume), "adc": _adc_of(outline)}
    return Task("report_text", arguments | {"psa": psa, "case": case})


def add_atlas(outline: Outline, library: PathLike, *, replace: bool = False, note: str = "") -> Task:
    arguments = {"path": absolute(library), "labels": outline.plain().labels, "replace": replace, "note": note}
    return Task("add_atlas", arguments | {"source": nodes.read_source(outline.volume)})


def segment_folder(folder: PathLike, output: PathLike, options: dict[str, Any], **files: PathLike | None) -> Task:
    """``files`` are the PSA list and the folder of references."""
    paths = {name: absolute(path) for name, path in {"folder": folder, "output": output, **files}.items()}
    return Task("segment_folder", paths | options | {"python": python_slicer()})


def _adc_of(outline: Outline) -> object:
    """The map that the panel measures on, so that every report has the same figures."""
    return adc.read(outline.volume) if lesions.ids(outline) else None


def _with_absolute_paths(
    reports: Iterable[PathLike] = (), psa: Any = None, case: str = "", **files: PathLike
) -> dict[str, Any]:
    if "likelihood" in files:
        raise InputError("The likelihood is not exported from a scene; save its node with Slicer's Save instead.")
    reports = [reports] if isinstance(reports, str | Path) else reports
    paths = {kind: absolute(path) for kind, path in files.items() if path}
    return paths | {"reports": tuple(map(absolute, reports)), "psa": psa, "case": case}


def read_curves(curves: Node | Iterable[Node], volume: Node) -> list[Array]:
    """The control points of one closed curve node or several, in LPS in the volume's own coordinates."""
    given = [] if curves is None else curves if isinstance(curves, Iterable) else [curves]
    return [nodes.read_curve(curve, volume) for curve in given]
