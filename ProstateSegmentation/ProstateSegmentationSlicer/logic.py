"""The module's scripting interface. It needs no panel and no views."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from ProstateSegmentationLib._shared.files import PathLike
from ProstateSegmentationLib._shared.progress import Progress
from ProstateSegmentationLib.errors import InputError

from . import tasks
from .background.exchange import Array, Exported
from .background.worker import Worker, shared_worker
from .scene import adc, lesions, nodes, other_outlines, segments
from .scene.marks import Marks
from .scene.nodes import FLIP, Node
from .scene.outline import Outline, preload

if TYPE_CHECKING:
    from ProstateSegmentationLib.measurement.gland import Measurements
    from ProstateSegmentationLib.measurement.lesions import Lesion

    from .review import Review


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
        progress: Progress | None = None,
    ) -> Outline:
        """Segment a volume into new nodes, whatever the panel shows.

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
        progress
            Called with each stage's name and the share done, 0 to 1. An exception raised in it cancels the work.

        Returns
        -------
        Outline
            With ``.segmentation``, ``.labelmap``, ``.model``, ``.lines`` and ``.record``.
        """

        def meanwhile(stage: str, done: float) -> None:
            preload()
            if progress:
                progress(stage, done)

        options = tasks.method_options(library, parameters, atlases)
        return self.worker.run(tasks.segment(volumeNode, curves, options, likelihood), meanwhile)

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
        from ProstateSegmentationLib.pipeline.supplied import from_outline

        from .background import conversion, sources

        scan = sources.scan_of(nodes.read_source(volumeNode))
        if labels is None and Outline(outlineNode) in Outline.all():
            label, labels = conversion.as_label(other_outlines.read_result(outlineNode, volumeNode))
            kept = conversion.plain(from_outline(scan, label, labels=labels))
            return Outline.create(volumeNode, replace(kept, added=segments.read_added(outlineNode, volumeNode)))
        result = from_outline(scan, other_outlines.read_label(outlineNode, volumeNode), labels=labels)
        return Outline.create(volumeNode, conversion.plain(result))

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
            Called once, at the end.

        Returns
        -------
        Outline
            The same outline.
        """
        outline.follow_marks()
        drawn = [curve.tolist() for curve in tasks.read_curves(curves, outline.volume)]
        points = _read_edge_points(edge_points, outline.volume).tolist()
        apex, base = (index.item() if isinstance(index, np.integer) else index for index in (apex_slice, base_slice))
        marks = Marks(points, drawn, apex, base)
        if not marks:
            raise InputError("There is nothing to apply; give an edge point, an end slice or a curve.")
        outline.correct(marks)
        if progress:
            progress("Applying the corrections", 1.0)
        return outline

    def approve(self, outline: Outline) -> Outline:
        """Record that a person has checked an outline as it is now, and return it. Any later edit withdraws this."""
        outline.approve()
        return outline

    def outlines(self, volumeNode: Node = None) -> list[Outline]:
        """The results in the scene, or those of one volume node, the oldest first."""
        return [outline for outline in Outline.all() if volumeNode is None or outline.volume is volumeNode]

    def measure(self, outline: Outline, psa: float | str | None = None) -> "Measurements":
        """Measure an outline as it is now. Its other nodes are brought up to date too.

        Parameters
        ----------
        outline
            Any result.
        psa
            In ng/mL, for the PSA density.

        Returns
        -------
        Measurements
            Volumes in mL and lengths in mm. Only an automatic outline has ranges, and a cut-off one has no density.
        """
        from ProstateSegmentationLib.measurement.gland import measure

        outline.follow_marks()
        outline.update()
        return measure(outline.shown_result(), psa=psa)

    def addLesion(
        self, outline: Outline, curves: Node | Iterable[Node] = (), *, name: str = "", category: int | None = None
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

        Returns
        -------
        str
            The ID of its segment in ``outline.segmentation``, which can be edited like any other.
        """
        outline.follow_marks()
        drawn, segment = tasks.read_curves(curves, outline.volume), lesions.add(outline, name)
        try:
            lesions.set_category(outline, segment, category)
            for points in drawn:
                lesions.add_curve(outline, segment, points)
            outline.follow_marks()
        except InputError:
            lesions.remove(outline, segment)
            raise
        return segment

    def measureLesions(self, outline: Outline) -> tuple["Lesion", ...]:
        """Measure each lesion of an outline that is not empty, as it is now: size, zone, sectors and mean ADC."""
        from ProstateSegmentationLib.measurement.lesions import measure_lesions

        return measure_lesions(outline.result(), adc.read(outline.volume)) if lesions.ids(outline) else ()

    def setAdc(self, volumeNode: Node, adcNode: Node) -> None:
        """Measure a volume's lesions on another volume node, where that is displayed. None is the study's own map."""
        adc.choose(volumeNode, adcNode)

    def sectorMap(self, outline: Outline) -> Node:
        """A labelmap node with the PI-RADS sectors, 1 to 38, which follows the outline's corrections."""
        outline.follow_marks()
        return outline.sector_map()

    def reportText(self, outline: Outline, psa: float | str | None = None, case: str = "") -> str:
        """The report as plain text, for dictation. ``psa`` is in ng/mL, and ``case`` is its heading."""
        return str(self.worker.run(tasks.report_text(outline, psa, case)))

    def addToDicomDatabase(
        self,
        outline: Outline,
        objects: Iterable[str] = tuple(tasks.DICOM_ENDINGS),
        psa: float | str | None = None,
        case: str = "",
    ) -> Exported:
        """Add an outline's DICOM objects to its study in Slicer's DICOM database, from where they can be sent.

        Parameters
        ----------
        outline
            The result of a volume that was loaded from DICOM.
        objects
            Any of "dicom_seg", "rtstruct", "dicom_sr" and "dicom_report". The default is all four.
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
            ``dicom_report``; and ``psa``, ``case`` and ``adc`` for the reports.

        Returns
        -------
        Exported
            The ``.files`` written, and ``.warnings`` on anything left out.
        """
        exported: Exported = self.worker.run(tasks.export(outline, outputs))
        return exported

    def review(self, output: PathLike, scans: PathLike | None = None) -> "Review":
        """Open the results of a batch run, to bring its cases into the scene one at a time and save them back.

        Parameters
        ----------
        output
            The folder of the results.
        scans
            The folder of the scans, if it is neither where it was nor has been moved along with the results.
        """
        from .review import Review

        return Review(output, scans)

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


def _read_edge_points(points: Any, volume: Node) -> Array:
    if isinstance(points, slicer.vtkMRMLMarkupsFiducialNode):
        return nodes.read_points(points, volume)
    from ProstateSegmentationLib.io.markups import read_points

    if isinstance(points, str | slicer.vtkMRMLNode):
        raise InputError("Edge points must be a point list node or an (n, 3) array; load a file into the scene first.")
    return np.asarray(FLIP * nodes.moved(read_points(points), nodes.transform_between(None, volume)))
