"""The tasks that involve nodes: what each sends to the child process, and what it makes of the reply."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import ProstateSegmentationLib as psl
from ProstateSegmentationLib._shared.arrays import Array
from ProstateSegmentationLib._shared.files import PathLike
from ProstateSegmentationLib.export.formats import DICOM_FORMATS, FORMATS, OUTPUTS, paths_for

from .background.jobs import Exported, Fused, SentCase, Stored
from .background.process import python_slicer
from .background.worker import Handover, Task
from .scene import database, nodes, stages, study
from .scene.nodes import Node
from .scene.outline import Outline
from .scene.priors import StoredPrior

GivenParameters = psl.Parameters | Mapping[str, Any] | None
#: The format of each DICOM object, by its own key and by its keyword of the library's `Outputs`.
_DICOM_OBJECTS = {name: key for key in DICOM_FORMATS for name in (key, FORMATS[key].files[0].keyword)}


def absolute(path: PathLike | None) -> str | None:
    """The child process may have another working folder."""
    return os.path.abspath(path) if path else None  # noqa: PTH100


def method_options(
    library: PathLike | None = None, parameters: GivenParameters = None, atlases: Iterable[str] | None = None
) -> dict[str, Any]:
    """The library's own keywords, checked and ready for JSON."""
    return {
        "library": absolute(library),
        "parameters": psl.Parameters.of(parameters).as_dict(),
        "atlases": None if atlases is None else [atlases] if isinstance(atlases, str) else list(atlases),
    }


def demo() -> Task:
    return Task("demo", {}, lambda volume: nodes.add_volume(volume, "Synthetic demo"))


def warm_up(library: PathLike | None) -> Task:
    return Task("warm_up", {"library": absolute(library)})


def segment(volume: Node, curves: Node | Iterable[Node], options: dict[str, Any], likelihood: bool = False) -> Task:
    """``options`` are keywords of the library's `segment`. The task's value is the new `Outline`."""
    source = replace(nodes.read_source(volume), volume=None)
    # A script may have changed the voxels without telling Slicer.
    handover = replace(_handover(volume), renewed=True)
    if options.get("prior"):
        options = options | {"prior": _prior(options["prior"])}

    def finish(stored: Stored) -> Outline:
        if nodes.revision_of(volume) != handover.revision:
            raise psl.InputError("The volume was moved or resampled during the run; segment it again.")
        return Outline.create(volume, psl.from_stored(stored, study.scan_of(volume)), likelihood=likelihood)

    arguments = {"source": source, "seed_curves": read_curves(curves, volume) or None} | options
    return Task(
        "segment", arguments, finish, needs=(volume,), meanwhile=lambda: study.scan_of(volume).digest, handover=handover
    )


def fuse_again(outline: Outline, parameters: GivenParameters = None) -> Task:
    """Run the fusion with other parameters, or only fetch its stages. The task's value is the same outline."""
    task, revision = _on_case("fuse_again", outline, with_study=False), outline.revision

    def finish(fused: Fused) -> Outline:
        earlier = outline.shown_result()
        if fused.stored:
            _take(outline, fused.stored, revision)
        stages.hold(outline, fused, earlier if fused.stored else None)
        return outline

    arguments = task.arguments | {"parameters": parameters, "known_atlases": stages.atlases_code(outline)}
    return replace(task, arguments=arguments, finish=finish, needs=(outline.volume, outline.segmentation))


def compare(outline: Outline, prior: Outline | StoredPrior, same_patient: bool = False) -> Task:
    """Compare an outline, which stays as it is, with the patient's earlier one. The task's value is that outline."""
    task = _on_case("compare", outline, with_study=False, prior=_prior(prior), same_patient=same_patient)
    revision, needs = outline.revision, (outline.volume, outline.segmentation)
    return replace(task, finish=lambda stored: _take(outline, stored, revision), needs=needs)


def export(outline: Outline, outputs: Mapping[str, Any]) -> Task:
    """``outputs`` holds keywords of the library's `Outputs`. The task's value is an `Exported`."""
    if "likelihood" in outputs:
        raise psl.InputError("The likelihood is not exported from a scene; save its node with Slicer's Save instead.")
    task, choice = _on_case("export", outline), outline.shown_result().library_choice
    paths = {name: _absolute_paths(given) for name, given in outputs.items() if given and name in (*OUTPUTS, "adc")}
    inputs = [path for path in (nodes.stored_file(outline.volume), choice and choice.path) if path]
    return replace(
        task, arguments=task.arguments | {"inputs": inputs, "outputs": {**outputs, **paths}}, cancellable=False
    )


def add_to_database(outline: Outline, objects: Iterable[str], cleanup: ExitStack, **keywords: Any) -> Task:
    """``objects`` are DICOM formats. The caller closes ``cleanup`` when the task has ended."""
    objects = [objects] if isinstance(objects, str) else list(objects)
    if not objects or set(objects) - _DICOM_OBJECTS.keys():
        raise psl.InputError(f"Name the objects to add, from {', '.join(DICOM_FORMATS)}.")
    files = paths_for(dict.fromkeys(map(_DICOM_OBJECTS.__getitem__, objects)), database.incoming_folder(cleanup))

    def finish(written: Exported) -> Exported:
        return replace(written, files=database.add(written.files))

    return replace(export(outline, files | keywords), finish=finish)


def report_text(outline: Outline, **keywords: Any) -> Task:
    """``keywords`` are the ``psa``, the ``case`` and ``show_patient``, as for the library's `Outputs`."""
    return _on_case("report_text", outline, keywords=keywords)


def add_atlas(outline: Outline, library: PathLike, *, replace: bool = False, note: str = "") -> Task:
    return _on_case("add_atlas", outline, with_study=False, path=absolute(library), replace=replace, note=note)


def segment_folder(folder: PathLike, output: PathLike, options: dict[str, Any], **files: PathLike | None) -> Task:
    """``files`` are the PSA list and the folder of references."""
    paths = {name: absolute(path) for name, path in {"folder": folder, "output": output, **files}.items()}
    return Task("segment_folder", paths | options | {"python": python_slicer()})


def read_curves(curves: Node | Iterable[Node], volume: Node) -> list[Array]:
    """The control points of one closed curve node or several, in LPS in the volume's own coordinates."""
    given = [] if curves is None else curves if isinstance(curves, Iterable) else [curves]
    return [nodes.read_curve(curve, volume) for curve in given]


def _handover(volume: Node) -> Handover:
    return Handover(nodes.read_volume(volume), nodes.revision_of(volume))


def _on_case(job: str, outline: Outline, *, with_study: bool = True, **arguments: Any) -> Task:
    """A job whose ``case`` is an outline as it is now."""
    sent = _sent(outline, with_study=with_study)
    case = replace(sent, source=replace(sent.source, volume=None))
    return Task(job, {"case": case} | arguments, handover=_handover(outline.volume))


def _sent(outline: Outline, *, with_study: bool = True) -> SentCase:
    stored = psl.to_stored(outline.result())
    return SentCase((study.read_with_study if with_study else nodes.read_source)(outline.volume), stored)


def _prior(prior: Outline | StoredPrior) -> SentCase | StoredPrior:
    if not isinstance(prior, Outline | StoredPrior):
        raise psl.InputError("The prior must be a result in the scene; make one with fromOutline.")
    return _sent(prior) if isinstance(prior, Outline) else prior


def _take(outline: Outline, stored: Stored, revision: str) -> Outline:
    """Replace a case by what the child process made of it, unless that would lose an edit."""

    def replaced(result: psl.Result) -> psl.Result:
        if outline.revision != revision:
            raise psl.InputError("The result was edited meanwhile, so nothing was changed; try again.")
        return replace(psl.from_stored(stored, result.scan), adc=result.adc)

    outline.change(replaced)
    return outline


def _absolute_paths(given: Any) -> Any:
    """One path stays one, and so does a list of one. An image stays as it is."""
    if isinstance(given, list | tuple):
        return tuple(map(absolute, given)) if len(given) > 1 else absolute(given[0])
    return absolute(given) if isinstance(given, str | os.PathLike) else given
