"""The module's scripting interface. It needs no panel and no views."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import numpy as np
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

import ProstateSegmentationLib as psl
from ProstateSegmentationLib._shared.arrays import Array
from ProstateSegmentationLib._shared.files import PathLike
from ProstateSegmentationLib._shared.progress import Progress
from ProstateSegmentationLib.export.formats import DICOM_FORMATS
from ProstateSegmentationLib.io.markups import read_points
from ProstateSegmentationLib.measurement.gland import Measurements
from ProstateSegmentationLib.measurement.lesions import Lesion

from . import tasks
from .background.jobs import Exported
from .background.worker import Worker, shared_worker
from .review import Review
from .scene import adc, lesions, nodes, other_outlines, stages, views
from .scene.level_set import Growth
from .scene.nodes import FLIP, Node
from .scene.outline import Outline


class ProstateSegmentationLogic(ScriptedLoadableModuleLogic):
    """Each call returns when its work is done. The long ones keep Slicer responsive meanwhile.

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
        level_set_seed: Node | Iterable[Node] = (),
        prior: Outline | None = None,
        same_patient: bool = False,
        progress: Progress | None = None,
    ) -> Outline:
        """Segment a volume into new nodes, whatever the panel shows. The volume's earlier results are hidden.

        Parameters
        ----------
        volumeNode
            The axial T2 scan.
        library
            An .atlas file. The default is the built-in library.
        parameters
            `Parameters`, or a dictionary of those that differ from the defaults.
        curves
            Closed curve nodes on the gland's edge. The outline gets its own copies.
        atlases
            Ids of the atlases to choose from. The default is all of them.
        likelihood
            Whether to add the likelihood map, as ``.likelihood``.
        level_set_seed
            Rough closed curve nodes in or around the gland, from which the level set grows to its edge.
        prior, same_patient
            As for `compare`. The prior's outline is carried over wherever the two scans match.
        progress
            Called with each stage's name and the share done, 0 to 1. An exception raised in it cancels the work.

        Returns
        -------
        Outline
            With ``.segmentation``, ``.labelmap``, ``.model``, ``.lines`` and ``.record``.
        """
        options = tasks.method_options(library, parameters, atlases)
        if seed := tasks.read_curves(level_set_seed, volumeNode):
            options["level_set_seed"] = seed
        if prior:
            options |= {"prior": prior, "same_patient": same_patient}
        return self._shown_alone(self.worker.run(tasks.segment(volumeNode, curves, options, likelihood), progress))

    def fromOutline(self, volumeNode: Node, outlineNode: Node, *, labels: str | None = None) -> Outline:
        """Copy any outline into a new result, which is measured as it is and corrected like any other.

        Parameters
        ----------
        volumeNode
            The scan.
        outlineNode
            A segmentation or labelmap node, on any grid. It counts where it is displayed, and is not changed.
        labels
            What its values or segments mean, as in "pz=1,tz=2" or "gland=Segment_1", if their names do not say.

        Returns
        -------
        Outline
            Its review is "corrected". Named segments that are neither gland nor zone are copied too.
        """
        return self._shown_alone(Outline.create(volumeNode, other_outlines.as_result(outlineNode, volumeNode, labels)))

    def refine(
        self,
        outline: Outline,
        curves: Node | Iterable[Node] = (),
        *,
        edge_points: Any = None,
        apex_slice: int | None = None,
        base_slice: int | None = None,
        progress: Progress | None = None,
    ) -> Outline:
        """Add corrections to an outline, as one step that ``outline.undo()`` takes back.

        Earlier corrections and brush edits stay, except where a new one contradicts them.

        Parameters
        ----------
        outline
            It is changed in place, and loses any approval.
        curves
            Closed curve nodes on the gland's edge. The outline gets its own copies.
        edge_points
            Points on the gland's edge: a point list node, or an (n, 3) array of world (RAS) positions in mm.
        apex_slice, base_slice
            The lowest and the highest slice of the gland, counted from 0 along ``outline.record["slice_axis"]``.
        progress
            As for `process`.

        Returns
        -------
        Outline
            The same outline.
        """
        drawn, points = tasks.read_curves(curves, outline.volume), _read_edge_points(edge_points, outline.volume)
        ends: dict[str, Any] = {"apex_slice": apex_slice, "base_slice": base_slice}
        outline.change(lambda result: psl.refine(result, drawn, edge_points=points, progress=progress, **ends))
        return outline

    def growLevelSet(self, outline: Outline, seed: Node | Iterable[Node], *, iterations: int | None = None) -> Outline:
        """Grow the level set from a rough curve to the gland's edge, as one step that ``outline.undo()`` takes back.

        Parameters
        ----------
        outline
            From `process`. It is changed in place, and its corrections are applied to the new surface.
        seed
            Closed curve nodes in or around the gland. One that lies off the gland is refused.
        iterations
            Stop at the first step that has run this many, if the level set has not settled by then.
        """
        growth = Growth(outline, tasks.read_curves(seed, outline.volume))
        growth.advance()
        while not growth.is_settled and (iterations is None or growth.steps[-1].iteration < iterations):
            growth.advance()
        growth.take()
        return outline

    def fuseAgain(self, outline: Outline, parameters: tasks.GivenParameters = None) -> list[str]:
        """Run the fusion again with some parameters changed, and return the names of its maps and its atlases.

        The outline is changed in place, and keeps its corrections. With no change, its stages are only fetched.
        """
        self.worker.run(tasks.fuse_again(outline, parameters))
        return [name for some in stages.names(outline).values() for name in some]

    def showStage(self, outline: Outline, name: str | None) -> Node:
        """Lay one of the maps or atlases of `fuseAgain` over the scan, and return its volume node. None removes it."""
        return stages.show(outline, name)

    def stageDice(self, outline: Outline, referenceNode: Node) -> dict[str, float]:
        """The Dice of each map of `fuseAgain` with the gland of a segmentation or labelmap node."""
        return stages.dice(outline, referenceNode)

    def compare(self, outline: Outline, prior: Outline | None = None, *, same_patient: bool = False) -> Any:
        """Say what changed since the patient's earlier scan. The outline stays, but a new prior withdraws its approval.

        Parameters
        ----------
        outline
            Today's result.
        prior
            The result of the earlier scan, best approved. By default, the one that the outline has already.
        same_patient
            That both are of one person, whatever their DICOM identifiers and images say.

        Returns
        -------
        Change or None
            As from the library's `compare`. None if there is no prior, or the two scans' anatomy does not match.
        """
        if prior:
            self.worker.run(tasks.compare(outline, prior, same_patient))
        return psl.compare(outline.result())

    def approve(self, outline: Outline, reader: str | None = None) -> Outline:
        """Record that a person has checked a case as it is now, and return it. Any later edit withdraws this."""
        outline.approve(reader)
        return outline

    def outlines(self, volumeNode: Node = None) -> list[Outline]:
        """The results in the scene, or those of one volume node that can be opened, the oldest first."""
        if volumeNode is None:
            return Outline.all()
        return [outline for outline in Outline.all() if outline.volume is volumeNode and not outline.refusal]

    def measure(self, outline: Outline, psa: float | str | None = None) -> Measurements:
        """Measure an outline as it is now. Its other nodes are brought up to date too.

        Parameters
        ----------
        outline
            Any result.
        psa
            In ng/mL, for the PSA density. The default is the one typed in the panel.

        Returns
        -------
        Measurements
            Volumes in mL and lengths in mm. An approved outline has no ranges, and a cut-off one has no density.
        """
        return psl.measure(outline.result(), psa=psa)

    def addLesion(
        self,
        outline: Outline,
        curves: Node | Iterable[Node] = (),
        *,
        name: str = "",
        category: int | None = None,
        comment: str = "",
    ) -> str:
        """Add a lesion to an outline, which loses any approval. A refusal adds nothing.

        Parameters
        ----------
        outline
            Any result.
        curves
            Closed curve nodes on the lesion's edge, of which it gets its own copies. One curve gives one slice,
            parallel ones the slices from the first to the last, and crossing ones a smooth body.
        name
            By default "Lesion 1", "Lesion 2" and so on.
        category
            The reader's PI-RADS category, 1 to 5.
        comment
            The reader's own words, for the report.

        Returns
        -------
        str
            The ID of its segment in ``outline.segmentation``, which can be edited like any other.
        """
        return lesions.add(outline, tasks.read_curves(curves, outline.volume), name, category=category, comment=comment)

    def addMargin(self, outline: Outline, margin_mm: float) -> str:
        """Add the gland with a margin as a segment, and return its ID. It follows the gland until it is edited."""
        return lesions.add_margin(outline, margin_mm)

    def measureLesions(self, outline: Outline) -> tuple[Lesion, ...]:
        """Measure each lesion of an outline that is not empty, as it is now: size, zone, sectors and mean ADC."""
        return psl.measure_lesions(outline.result())

    def setAdc(self, volumeNode: Node, adcNode: Node) -> None:
        """Measure a volume's lesions on another volume node. None is the study's own map.

        It is aligned to the T2, unless it has a transform of its own: then it counts where it is displayed.
        """
        adc.choose(volumeNode, adcNode)
        for outline in self.outlines(volumeNode):
            outline.update()

    def setAdcShift(self, outline: Outline, shift_mm: Iterable[float] | None) -> None:
        """Overrule the ADC map's alignment by an LPS vector. (0, 0, 0) is as acquired, and None fits it again."""
        outline.load_adc()
        outline.change(lambda result: psl.with_adc_shift(result, None if shift_mm is None else tuple(shift_mm)))

    def sectorMap(self, outline: Outline) -> Node:
        """A labelmap node with the PI-RADS sectors, 1 to 38, which follows the outline's corrections."""
        outline.follow_marks()
        return outline.sector_map()

    def reportText(self, outline: Outline, psa: float | str | None = None, case: str = "") -> str:
        """The report as plain text, for dictation. ``psa`` is in ng/mL, and ``case`` is its heading."""
        return str(self.worker.run(tasks.report_text(outline, psa=psa, case=case)))

    def addToDicomDatabase(
        self,
        outline: Outline,
        objects: Iterable[str] = DICOM_FORMATS,
        psa: float | str | None = None,
        case: str = "",
    ) -> Exported:
        """Add an outline's DICOM objects to its study in Slicer's DICOM database, from where they can be sent.

        Parameters
        ----------
        outline
            The result of a volume that was loaded from DICOM.
        objects
            Any of "seg", "rtstruct", "sr" and "pages", or their keywords of `export`. The default is all four.
        psa, case
            For the reports, as in `export`.

        Returns
        -------
        Exported
            Its ``.files`` are the database's own.
        """
        with ExitStack() as cleanup:
            added: Exported = self.worker.run(tasks.add_to_database(outline, objects, cleanup, psa=psa, case=case))
        return added

    def export(self, outline: Outline, **outputs: Any) -> Exported:
        """Write an outline as it is now, with its review and the segments that the user has added.

        Parameters
        ----------
        outline
            Any result.
        **outputs
            Keywords of the library's `Outputs`: the files ``gland``, ``zones``, ``sectors``, ``surface``,
            ``dicom_seg``, ``rtstruct``, ``dicom_sr`` and ``reports``, which are replaced if they exist; the folder
            ``dicom_report``; and ``psa``, ``case``, ``adc`` and ``show_patient`` for the reports.

        Returns
        -------
        Exported
            The ``.files`` written, and ``.warnings`` on anything left out.
        """
        exported: Exported = self.worker.run(tasks.export(outline, outputs))
        return exported

    def review(self, output: PathLike, scans: PathLike | None = None) -> Review:
        """Open the results of a batch run, to bring its cases into the scene one at a time and save them back.

        Parameters
        ----------
        output
            The folder of the results.
        scans
            The folder of the scans, if it is neither where it was nor has been moved along with the results.
        """
        return Review(self.worker, output, scans)

    def addToLibrary(self, outline: Outline, library: PathLike, *, replace: bool = False, note: str = "") -> str:
        """Add a scan and its outline to a library, and tune the library's networks on it.

        Parameters
        ----------
        outline
            Any result.
        library
            An .atlas file, which is created if need be.
        replace
            Whether to replace the scan's atlas if the library has one. Otherwise that raises `DuplicateScanError`.
        note
            Your own words, to tell the atlas from others.

        Returns
        -------
        str
            The atlas's id.
        """
        return str(self.worker.run(tasks.add_atlas(outline, library, replace=replace, note=note)))

    def _shown_alone(self, outline: Outline) -> Outline:
        """Hide the volume's earlier results. If the panel shows one of them, it goes on to this one."""
        for other in self.outlines(outline.volume):
            if other != outline:
                views.set_visible(other, False)
                if self.getParameterNode().GetNodeReference("result") is other.segmentation:
                    self.getParameterNode().SetNodeReferenceID("result", outline.segmentation.GetID())
        return outline


def _read_edge_points(points: Any, volume: Node) -> Array:
    if isinstance(points, slicer.vtkMRMLMarkupsFiducialNode):
        return nodes.read_points(points, volume)
    if isinstance(points, str | slicer.vtkMRMLNode):
        raise psl.InputError(
            "Edge points must be a point list node or an (n, 3) array; load a file into the scene first."
        )
    return np.asarray(FLIP * nodes.moved(read_points(points), nodes.transform_between(None, volume)))
