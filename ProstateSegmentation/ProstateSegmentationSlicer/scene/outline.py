"""One result in the scene, on its way from automatic, through corrected, to approved.

The library's numerical code is imported at first need, since Slicer loads this file at every start.
"""

from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ProstateSegmentationLib.errors import InputError

from ..background.exchange import PlainResult, Volume
from . import lesions, nodes, sectors, segments, study, upgrade
from .history import History, Start
from .marks import Marks
from .nodes import Node
from .result_nodes import ResultNodes

if TYPE_CHECKING:
    from ProstateSegmentationLib.result.case import Result

    from .replay import Replay

#: More new points than this were pasted or imported, and are one step.
_MOST_CLICKS_AT_ONCE = 10
_EMPTY = "The Prostate segment is empty or deleted; undo that edit, or segment the scan again."


class Outline(ResultNodes):
    """A result's nodes, with its record and the history of its corrections."""

    @classmethod
    def all(cls) -> list["Outline"]:
        """Every result in the scene, the oldest first."""
        found = nodes.nodes_of_class("vtkMRMLSegmentationNode")
        return [cls(node) for node in found if nodes.kept_text(node, "record")]

    @classmethod
    def create(cls, volume: Node, kept: PlainResult, marks: Marks | None = None, library_file: str = "") -> "Outline":
        """New nodes for a result. Earlier results stay in the scene, so no edit is ever overwritten.

        Parameters
        ----------
        volume
            The scan's node.
        kept
            The result, on the volume's grid. It stays approved if it is.
        marks
            Curves that the result already follows.
        library_file
            The library that made it, which no export may replace.
        """
        outline = cls.add_for(volume, kept.likelihood)
        outline._keep("origin", {"notes": kept.notes, "library_file": library_file})
        nodes.keep_text(outline.segmentation, "packed_likelihood", kept.packed_likelihood)
        marks = replace(marks or Marks(), lines=kept.record.get("placed_lines", {}))
        history = History.starting(kept.labels.grid, Start(kept.labels.as_text(), _unapproved(kept.record), marks))
        outline._write_segments(kept.labels)
        segments.write_added(outline.segmentation, kept.added)
        outline._keep("history", history.as_json())
        outline.write_marks(marks)
        outline._show(kept.labels, outline._replay.result(kept.labels, kept.record), tidy=True)
        return outline

    @property
    def record(self) -> dict[str, Any]:
        """Its review, doubts, parameters, library and contributions, named as in the JSON report, and ``notes``."""
        upgrade.upgrade(self)
        return dict(self._kept("record"), notes=self._kept("origin")["notes"])

    @property
    def review(self) -> str:
        """As of the last `update`: "automatic", "corrected" or "approved"."""
        return str(self.record["review"])

    @property
    def measurements(self) -> dict[str, Any] | None:
        """As of the last `update`. None if the user has erased the whole gland."""
        return self._kept("shown")["measurements"]

    @property
    def library_file(self) -> str:
        upgrade.upgrade(self)
        return str(self._kept("origin")["library_file"])

    @property
    def motion_warnings(self) -> list[str]:
        """What `find_companions` found, if the patient moved between the series."""
        return list(self._kept("motion") or []) if study.companions(self.volume) else []

    @property
    def revision(self) -> str:
        """Changes whenever the figures or the record do."""
        return "".join(nodes.kept_text(self.segmentation, name) for name in ("shown", "record"))

    @property
    def segments_revision(self) -> tuple[str, str]:
        """Changes with any voxel of the gland or of an added segment, as of the last `update`."""
        shown = self._kept("shown")
        return shown.get("labels", ""), shown.get("added", "")

    @property
    def marks(self) -> Marks:
        """The points, curves, end slices and placed lines that the outline follows."""
        return self._history.step.marks

    @property
    def can_undo(self) -> bool:
        return self._history.position > 0

    @property
    def can_redo(self) -> bool:
        history = self._history
        return history.position < len(history.steps) - 1

    def labels(self) -> Volume:
        """The gland and its zones as their segments are now, on the volume's grid."""
        nodes.read_volume(self.volume)
        upgrade.upgrade(self)
        self._follow_transform(self._kept("shown")["grid"])
        return segments.read_labels(self.segmentation, self.volume, self._kept("written"))

    def plain(self) -> PlainResult:
        """The result as it is now, with the segments that the user has added. An empty outline is refused."""
        self.follow_marks()
        labels = self._whole(self.update(tidy=True))
        return PlainResult(labels, self._kept("record"), segments.read_added(self.segmentation, self.volume))

    def result(self) -> "Result":
        """The library's `Result`, as it is now."""
        from ..background import conversion

        return conversion.result_of(self._replay.scan, self.plain())

    def shown_result(self, *, with_added: bool = False) -> "Result":
        """The library's `Result` as of the last `update`. It reads no segment, but for the added ones if asked to."""
        from ..background import conversion

        labels = nodes.read_volume(self.volume).from_text(self._kept("shown")["labels"])
        if labels is None:
            raise InputError("The volume was resampled; open the module again to measure it.")
        added = segments.read_added(self.segmentation, self.volume) if with_added else ()
        return conversion.result_of(self._replay.scan, PlainResult(self._whole(labels), self._kept("record"), added))

    def update(self, *, tidy: bool = False) -> Volume:
        """Bring the record and the other nodes up to date with the segments, and return their labels.

        Any change withdraws the approval. ``tidy`` also fits the zones' segments to the gland's, which must not
        happen while the user paints.
        """
        from ..background import conversion

        labels, shown = self.labels(), self._kept("shown")
        if not labels.voxels.any():
            if shown["measurements"]:
                self._show(labels, None)
            return labels
        regridded = not labels.lies_on(self._history.grid)
        if regridded:
            self._begin_again(labels, regridded=True)
        if regridded or labels.as_text() != shown["labels"]:
            self._show(labels, self._with_lines(self._replay.edited(self._history, labels)))
        elif segments.added_digest(self.segmentation, self.volume) != shown["added"]:
            self._show(labels, self._replay.result(labels, _unapproved(self._kept("record"))), tidy=shown["tidy"])
        shown = self._kept("shown")
        has_zones = shown["measurements"]["peripheral_ml"] is not None
        on_volume = self.segmentation.GetTransformNodeID() == self.volume.GetTransformNodeID()
        if tidy and not shown["tidy"] and has_zones and on_volume:
            labels = conversion.labels_of(self.shown_result())
            self._write_segments(labels)
            self._keep("shown", shown | {"labels": labels.as_text(), "tidy": True})
        return labels

    def correct(self, added: Marks, removed: Marks | None = None) -> None:
        """Add and remove marks, as one step that `undo` takes back. A refusal changes nothing."""
        history = self._with_strokes()
        history.add(self._replay.next_step(history, added, removed or Marks()))
        self._apply(history)

    def follow_marks(self) -> bool:
        """Apply whatever was done to the nodes of the points, curves and lines. Returns whether anything was.

        What is refused is put back, and a refused curve stays in the scene unused.
        """
        redrawn = self.follow_lesion_curves()
        known, drawn_lines = self.marks, (self.measurements or {}).get("lines", {})
        marks = self._read_marks(known, drawn_lines)
        added, removed = marks.without(known), known.without(marks)
        if not (added or removed):
            self._draw_lines(drawn_lines)
            return redrawn
        # Clicks that came in a burst are undone one at a time, and one that is refused spoils no other.
        burst = added.edge_points[1:] if len(added.edge_points) <= _MOST_CLICKS_AT_ONCE else []
        changes = [(added.without(Marks(burst)), removed), *((Marks([point]), Marks()) for point in burst)]
        refusals = []
        for change in changes:
            try:
                self.correct(*change)
            except InputError as refusal:
                refusals.append(refusal)
                self.show_marks()
        if refusals:
            raise refusals[0]
        return True

    def follow_lesion_curves(self) -> bool:
        """The part of `follow_marks` that concerns the lesions."""
        if not self._is_on_its_grid():
            self.update()
        if redrawn := lesions.follow_curves(self):
            self.update()
        return redrawn

    def sector_map(self) -> Node:
        """`sectors`, which is made if need be. From then on it follows the outline."""
        labels = self._whole(self.update())
        if not self.sectors:
            sectors.add(self)
            sectors.draw(self, labels, self.shown_result())
        return self.sectors

    def show_marks(self) -> None:
        """Make the points, curves and lines show what the outline follows, whatever was done to their nodes."""
        self.write_marks(self.marks, discard=False)
        self._draw_lines((self.measurements or {}).get("lines", {}))

    def undo(self) -> None:
        """Take back the last point, curve, end or line. Brush edits stay."""
        self._move(-1, "There is no correction to undo.")

    def redo(self) -> None:
        """Apply again what `undo` took back."""
        self._move(1, "There is no correction to redo.")

    def restore(self) -> None:
        """Take back the last correction. A second call brings it back."""
        self.redo() if self.can_redo else self.undo()

    def approve(self) -> None:
        """Record that a person has checked the outline as it is now."""
        from ProstateSegmentationLib.result.approval import approve

        labels = self.plain().labels
        self._show(labels, approve(self.shown_result()), tidy=True)

    def overlap_with_start(self) -> float:
        """The Dice of the gland with the one that its corrections started from."""
        from ProstateSegmentationLib.measurement.metrics import dice

        grid, history = nodes.read_volume(self.volume), self._history
        start, now = (grid.from_text(text) for text in (history.start.labels, history.applied))
        return dice(start.voxels != 0, now.voxels != 0) if start and now else 1.0

    def find_companions(self) -> dict[str, Node]:
        """The study's own "sagittal" and "coronal" T2, which are loaded if need be, and checked for motion."""
        before, found = study.companions(self.volume), study.link_companions(self.volume)
        if found and self.measurements and (found != before or self._kept("motion") is None):
            self._keep("motion", study.motion_warnings(self.volume, self.shown_result().gland))
        return found

    @property
    def _history(self) -> History:
        upgrade.upgrade(self)
        return History.from_json(self._kept("history"))

    @property
    def _replay(self) -> "Replay":
        grid = nodes.read_volume(self.volume).grid
        return _replay_of(self.volume, self.volume.GetImageData().GetMTime(), tuple(grid))

    def _is_on_its_grid(self) -> bool:
        grid = nodes.read_volume(self.volume)
        same_parent = nodes.linked(self.segmentation, "transform") is self.volume.GetParentTransformNode()
        return same_parent and grid.lies_on(self._history.grid)

    def _with_strokes(self) -> History:
        """The history, with all that the brush has done so far."""
        labels = self._whole(self.update(tidy=True))
        history = self._replay.with_strokes(self._history, labels)
        if history is None:
            self._begin_again(labels)
        return history or self._history

    def _move(self, steps: int, refusal: str) -> None:
        history = self._with_strokes()
        history.position += steps
        if not 0 <= history.position < len(history.steps):
            raise InputError(refusal)
        self._apply(history)

    def _apply(self, history: History) -> None:
        from ..background import conversion

        result = self._replay.outline(history, nodes.kept_text(self.segmentation, "packed_likelihood"))
        result = replace(result, lines=_placed_lines(history.step.marks))
        labels = conversion.labels_of(result)
        self._show(labels, result, tidy=True)
        self._write_segments(labels)
        self._keep("history", replace(history, applied=self._kept("written")).as_json())
        self.write_marks(history.step.marks)

    def _begin_again(self, labels: Volume, *, regridded: bool = False) -> None:
        """Take the outline as it is for the start of a new history, since the earlier steps no longer lead to it."""
        record, marks = _unapproved(self._kept("record")), Marks(lines=self.marks.lines)
        if regridded:
            # The marks moved with the volume, and the outline follows them still. The range was of the old voxels.
            marks = self._read_marks(Marks(), {name: [] for name in marks.lines})
            record["volume_range_ml"] = None
            nodes.keep_text(self.segmentation, "packed_likelihood", None)
        self._keep("history", History.starting(labels.grid, Start(labels.as_text(), record, marks)).as_json())
        self.write_marks(marks)

    def _with_lines(self, result: "Result") -> "Result":
        return replace(result, lines=_placed_lines(self.marks))

    def _write_segments(self, labels: Volume) -> None:
        segments.write_labels(self.segmentation, self.volume, labels)
        nodes.link(self.segmentation, "transform", self.volume.GetParentTransformNode())
        self._keep("written", labels.as_text())

    def _show(self, labels: Volume, result: "Result | None", *, tidy: bool = False) -> None:
        """Draw and keep ``result``, which the segments give as ``labels``. None is an erased gland."""
        from ProstateSegmentationLib.export.surfaces import surface
        from ProstateSegmentationLib.measurement.gland import measure
        from ProstateSegmentationLib.result.record import as_record

        text, shown = labels.as_text(), self._kept("shown") or {}
        measurements = measure(result).as_dict() if result else None
        if text != shown.get("labels") or not labels.lies_on(shown["grid"]):
            self._draw(labels, surface(result.gland) if result else None)
            if self.sectors:
                sectors.draw(self, labels, result)
        self._draw_lines(measurements["lines"] if measurements else {})
        added = segments.added_digest(self.segmentation, self.volume)
        self._keep(
            "shown", {"labels": text, "grid": labels.grid, "added": added, "tidy": tidy, "measurements": measurements}
        )
        self._keep("record", as_record(result) if result else _unapproved(self._kept("record")))

    @staticmethod
    def _whole(labels: Volume) -> Volume:
        if not labels.voxels.any():
            raise InputError(_EMPTY)
        return labels

    def _kept(self, name: str) -> Any:
        return nodes.kept(self.segmentation, name)

    def _keep(self, name: str, value: Any) -> None:
        nodes.keep(self.segmentation, name, value)


def preload() -> None:
    """Import what showing and correcting a result needs, ahead of that need."""
    results = (f"ProstateSegmentationLib.export.{name}" for name in ("surfaces", "report.wording"))
    for name in (".replay", "pydicom", *results):
        import_module(name, __package__)


def _unapproved(record: dict[str, Any]) -> dict[str, Any]:
    return record | {"review": "corrected" if record["corrected"] else "automatic"}


def _placed_lines(marks: Marks) -> dict[str, Any]:
    return {name: tuple(map(tuple, ends)) for name, ends in marks.lines.items()}


@lru_cache(maxsize=1)
def _replay_of(volume: Node, _modified: int, _grid: tuple[float, ...]) -> "Replay":
    """The scan is read once, and again when it changes or another is worked on."""
    from ProstateSegmentationLib.io.reading import read_scan

    from .replay import Replay

    voxels = nodes.read_volume(volume)
    return Replay(read_scan(voxels.image()), voxels)
