"""One result in the scene: a case of the library, and the nodes that show it and take the user's edits."""

from typing import Any

import numpy as np

import ProstateSegmentationLib as psl
from ProstateSegmentationLib._shared.arrays import Array
from ProstateSegmentationLib.export.report.facts import as_record
from ProstateSegmentationLib.result.case import Review

from . import attributes, drawing, markups, nodes, segments, study, typed_psa
from .markups import Edit
from .nodes import Node, Volume
from .synced import SyncedNodes

_EMPTY = "The Prostate segment is empty or deleted; undo that edit, or segment the scan again."


class Outline(SyncedNodes):
    """Its properties are those of the last `update`, which every method begins with."""

    @classmethod
    def all(cls) -> list["Outline"]:
        """Every result in the scene, the oldest first."""
        return [cls(node) for node in nodes.nodes_of_class("vtkMRMLSegmentationNode") if attributes.is_result(node)]

    @classmethod
    def create(cls, volume: Node, result: psl.Result, *, likelihood: bool = False) -> "Outline":
        """New nodes for a result. Earlier results stay in the scene, so no edit is ever overwritten.

        Parameters
        ----------
        volume
            The scan's node.
        result
            Of that scan. If it has no PSA, it takes the one that was typed for the volume.
        likelihood
            Whether to add the likelihood map as a volume.
        """
        outline = cls.add_for(volume)
        if result.psa:
            typed_psa.set_text(volume, repr(result.psa.ng_per_ml).removesuffix(".0"))
        if likelihood and result.likelihood is not None:
            node = nodes.add_volume(Volume.of(result.likelihood), f"{outline.segmentation.GetName()} likelihood")
            attributes.link(outline.segmentation, "likelihood", outline.adopt(node))
        try:
            outline._begin(result)
        except Exception:
            outline.remove()
            raise
        return outline

    def remove(self) -> None:
        """Delete the result's nodes, and their folder if it then is empty."""
        folder = nodes.folder_of(self.segmentation)
        for node in self.nodes:
            nodes.remove(node)
        nodes.remove_if_empty(folder)

    @property
    def record(self) -> dict[str, Any]:
        """Its review, doubts, parameters, library and contributions, named as in the JSON report, and ``notes``."""
        result, limits = self._case.result, (self.measurements or {}).get("volume_range_ml")
        own = {"volume_range_ml": limits and list(limits), "notes": list(result.scan.notes)}
        return as_record(result, self.review) | own

    @property
    def review(self) -> Review:
        """Either "automatic", "corrected" or "approved"."""
        case = self._case
        if case.result.approval and not case.is_erased:
            return "approved"
        return "corrected" if case.result.corrected or case.is_erased else "automatic"

    @property
    def measurements(self) -> dict[str, Any] | None:
        """None if the user has erased the whole gland."""
        return self._case.measurements

    @property
    def corrections(self) -> psl.Corrections:
        """The points, curves, end slices and strokes that the outline follows."""
        return self._case.result.corrections

    @property
    def regions(self) -> dict[str, psl.Region]:
        """The lesions and other added structures, empty ones too, by the ID of their segment."""
        return {region.key: region for region in self._case.result.regions}

    @property
    def can_undo(self) -> bool:
        return self._case.result.history.can_undo

    @property
    def can_redo(self) -> bool:
        return self._case.result.history.can_redo

    @property
    def centre_index(self) -> Array:
        """The (i, j, k) index nearest the gland's centre."""
        gland = self._case.result.history.outline.gland
        return np.asarray(np.round(np.argwhere(gland.cropped()).mean(axis=0) + gland.first)[::-1])

    @property
    def revision(self) -> str:
        """Changes with anything in the case."""
        return self._case.revision

    @property
    def segments_revision(self) -> int:
        """Changes with any voxel of any segment."""
        return self._case.mask_changes

    @property
    def motion_warnings(self) -> list[str]:
        """A sentence for each of the study's other planes that could not be aligned to the axial one."""
        return study.alignment_sentences(self.volume, "warning")

    @property
    def alignment_notes(self) -> list[str]:
        """A sentence for each of those planes that was moved to fit it."""
        return study.alignment_sentences(self.volume, "note")

    @property
    def last_result(self) -> psl.Result:
        """As `shown_result`, but with the outline from before the gland was erased, if it was."""
        return self._case.result

    def shown_result(self) -> psl.Result:
        """The library's `Result` as of the last `update`. It reads no node. An erased gland is refused."""
        case = self._case
        if case.is_erased:
            raise psl.InputError(_EMPTY)
        return case.result

    def result(self) -> psl.Result:
        """The library's `Result`, with all that has been done to the nodes so far."""
        self.follow_marks()
        return self._tidy_result()

    def change(self, edit: Edit) -> None:
        """Replace the case by what one of the library's functions makes of it. A refusal changes nothing."""
        self._commit(edit(self.result()))

    def undo(self) -> None:
        """Take back the last point, curve, end, line or lesion curve. Brush edits stay."""
        self.change(psl.undo)

    def redo(self) -> None:
        """Apply again what `undo` took back."""
        self.change(psl.redo)

    def approve(self, reader: str | None = None) -> None:
        """Record that a person has checked the case as it is now."""
        typed_psa.ng_per_ml(self.volume)
        self.change(lambda result: psl.approve(result, reader))

    def follow_marks(self) -> bool:
        """Apply whatever was done to the nodes of the points, curves and lines. Returns whether anything was.

        What is refused is put back, and a refused curve of the gland stays in the scene unused.
        """
        redrawn, lines = self.follow_lesion_curves(), self._measured_lines
        if edits := markups.gland_edits(self, self._case.result, lines):
            self._apply(edits)
        else:
            markups.show_lines(self, lines)
        return redrawn or bool(edits)

    def follow_lesion_curves(self) -> bool:
        """The part of `follow_marks` that concerns the lesions."""
        if self._has_left_its_scan() or set(segments.added_ids(self.segmentation)) - self.regions.keys():
            self.update()
        edits = markups.lesion_edits(self, self._case.result)
        self._apply(edits)
        return bool(edits)

    def show_marks(self) -> None:
        """Make the points, curves and lines show what the case holds, whatever was done to their nodes."""
        result = self._case.result
        markups.show_corrections(self, result.corrections, delete=False)
        markups.show_lesion_curves(self, result.regions)
        markups.show_lines(self, self._measured_lines)

    def load_adc(self) -> None:
        """Seek the ADC map, even if there is no lesion to measure yet."""
        self.change(lambda result: self._with_adc(result, is_wanted=True))

    def sector_map(self) -> Node:
        """`sectors`, which is made if need be. From then on it follows the outline."""
        self.update()
        result = self.shown_result()
        if not self.sectors:
            drawing.add_sectors(self)
            drawing.draw_sectors(self, result)
        return self.sectors

    def find_companions(self) -> dict[str, Node]:
        """The study's own "sagittal" and "coronal" T2, which are loaded if need be, and aligned to the volume."""
        return study.link_companions(self.volume, self._case.result.gland)

    def _tidy_result(self) -> psl.Result:
        self.update(tidy=True)
        return self.shown_result()

    def _apply(self, edits: list[Edit]) -> None:
        refusals = []
        for edit in edits:
            try:
                self._commit(edit(self._tidy_result()))
            except psl.InputError as refusal:
                refusals.append(refusal)
        if refusals:
            self.show_marks()
            raise refusals[0]
