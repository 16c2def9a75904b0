"""The module's scripting interface. It needs no panel and no views."""

from collections.abc import Iterable
from typing import Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from ProstateSegmentationLib._shared.files import PathLike
from ProstateSegmentationLib._shared.progress import Progress

from . import tasks
from .background.worker import Worker, shared_worker
from .scene.nodes import Node
from .scene.outline import Outline


class ProstateSegmentationLogic(ScriptedLoadableModuleLogic):
    """Each call returns when the work is done, and keeps Slicer responsive meanwhile.

    A refusal raises `ProstateSegmentationLib.InputError`. A crash or a cancellation raises a `RuntimeError`.
    """

    def __init__(self, worker: Worker | None = None) -> None:
        super().__init__()
        self.worker = worker or shared_worker()

    def loadDemo(self) -> Node:
        """Add a synthetic T2 scan to the scene, and return its volume node."""
        return self.worker.run(tasks.demo())

    def process(
        self,
        volumeNode: Node,
        *,
        library: PathLike | None = None,
        parameters: tasks.GivenParameters = None,
        curves: Node | Iterable[Node] = (),
        atlases: Iterable[str] | None = None,
        likelihood: bool = False,
        progress: Progress | None = None,
    ) -> Outline:
        """Segment a volume into new nodes: ``.labelmap``, ``.model``, ``.segmentation`` and ``.lines``.

        ``library`` is an .atlas file (default: the built-in library), and ``atlases`` are ids to choose from in it.
        ``curves`` are closed curve nodes on the gland's edge. ``likelihood`` adds the node ``.likelihood``.
        """
        options = tasks.method_options(library, parameters, atlases)
        return self.worker.run(tasks.segment(volumeNode, curves, options, likelihood), progress)

    def refine(self, outline: Outline, curves: Node | Iterable[Node], *, progress: Progress | None = None) -> Outline:
        """Correct an outline in place, starting from any edits. ``outline.restore()`` takes it back."""
        return self.worker.run(tasks.refine(outline, curves), progress)

    def outlines(self, volumeNode: Node = None) -> list[Outline]:
        """The results in the scene, or those of one volume, the oldest first."""
        return [outline for outline in Outline.all() if volumeNode is None or outline.volume is volumeNode]

    def measure(self, outline: Outline, psa: float | str | None = None) -> Any:
        """The library's `Measurements` of an outline as it is now. The other nodes are brought up to date too."""
        from ProstateSegmentationLib.results.measurements import measure

        from .background.conversion import masks

        return measure(*masks(outline.update()), psa)

    def export(self, outline: Outline, **outputs: Any) -> None:
        """Write an outline as it is now: gland, zones, surface, dicom_seg, rtstruct and reports, with psa and case."""
        self.worker.run(tasks.export(outline, **outputs))

    def addToLibrary(self, outline: Outline, library: PathLike) -> str:
        """Add the scan and its outline to a library, which is created if need be. Returns the new atlas's id."""
        return str(self.worker.run(tasks.add_atlas(outline, library)))
