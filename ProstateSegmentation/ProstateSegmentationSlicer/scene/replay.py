"""Working out the outline of a step, by the library's corrections.

This runs in Slicer's own process: a click then waits for no other task, and no scan is sent anywhere.
"""

from dataclasses import replace

import numpy as np

from ProstateSegmentationLib.corrections.corrections import Corrections
from ProstateSegmentationLib.corrections.reshape import is_another_outline
from ProstateSegmentationLib.imaging.compressed import CompressedImage
from ProstateSegmentationLib.io.reading import Scan
from ProstateSegmentationLib.result.case import Result
from ProstateSegmentationLib.result.editing import apply_corrections, with_outline

from ..background import conversion
from ..background.exchange import Array, PlainResult, Volume
from .history import History, Start, Step
from .marks import Marks, Points, goes_round_the_same_place, share_a_plane

#: In a step's brush, the two lowest bits hold a painted zone's label.
_ZONE, _PAINTED, _ERASED = 3, 4, 8


class Replay:
    """The corrections of one scan. ``grid`` is any volume on its grid."""

    def __init__(self, scan: Scan, grid: Volume) -> None:
        self.scan, self._grid = scan, grid
        self._started: tuple[object, Result] | None = None

    def result(self, labels: Volume, record: dict[str, object]) -> Result:
        """The library's result for labels that a record describes."""
        return conversion.result_of(self.scan, PlainResult(labels, record))

    def outline(self, history: History, likelihood: str) -> Result:
        """The result of a history's present step. ``likelihood`` is `PlainResult.packed_likelihood`."""
        start, step = self._start(history.start, likelihood), history.step
        marks = step.marks if step.marks.without(history.start.marks).shape_the_outline else Marks()
        return apply_corrections(start, self._corrections(marks, step.brush))

    def edited(self, history: History, labels: Volume) -> Result:
        """The result for labels that the brush may have changed since the present step."""
        start = self.result(self._labels(history.start.labels), history.start.record)
        if np.array_equal(labels.voxels, self._labels(history.start.labels).voxels):
            return start
        return with_outline(start, *conversion.masks(labels))

    def next_step(self, history: History, added: Marks, removed: Marks) -> Step:
        """The step after a change of marks. New ones win over older marks and strokes that contradict them."""
        step, gland = history.step, self._labels(history.applied).image() != 0
        kept = step.marks.without(removed).without(added)
        # The library takes a plane's new curves for all that it has, but a user draws two lobes one at a time.
        lobes = [curve for curve in kept.curves if _is_another_lobe(curve, added.curves)]
        newer = self._corrections(replace(added, curves=lobes + added.curves), "")
        merged = self._corrections(kept, step.brush).then(newer, gland)
        points, curves = merged.edge_points.tolist(), [curve.tolist() for curve in merged.curves]
        marks = Marks(points, curves, merged.apex_slice, merged.base_slice, {**kept.lines, **added.lines})
        return replace(step, marks=marks, brush=self._as_text(self._brush(merged)) if step.brush else "")

    def with_strokes(self, history: History, labels: Volume) -> History | None:
        """A history whose every step keeps what was painted or erased since the present one.

        None if ``labels`` are another outline altogether, or have lost or gained their zones.
        """
        applied = self._labels(history.applied)
        if np.array_equal(labels.voxels, applied.voxels):
            return history
        shown, (gland, zones) = self.result(applied, history.start.record), conversion.masks(labels)
        if (zones is None) != (shown.zones is None) or is_another_outline(gland, shown.history.outline.gland):
            return None
        strokes = self._brush(Corrections().with_edits(shown, gland, zones))

        def painted_over(text: str) -> str:
            brush = self._labels(text).voxels if text else strokes
            # A stroke that only changes the zone leaves a painted voxel painted.
            return self._as_text(
                np.where(strokes > _ZONE, strokes, np.where(strokes, brush & _PAINTED | strokes, brush))
            )

        brushes = {text: painted_over(text) for text in {step.brush for step in history.steps}}
        steps = [replace(step, brush=brushes[step.brush]) for step in history.steps]
        return replace(history, steps=steps, applied=labels.as_text())

    def _labels(self, text: str) -> Volume:
        labels = self._grid.from_text(text)
        assert labels, "a history is begun again whenever the grid changes"
        return labels

    def _as_text(self, brush: Array) -> str:
        return self._grid.holding(brush).as_text() if brush.any() else ""

    def _start(self, start: Start, likelihood: str) -> Result:
        """The same object for every step, so that the library can keep what it works out from it."""
        key = start.labels, start.record, likelihood
        if not (self._started and self._started[0] == key):
            result = self.result(self._labels(start.labels), start.record)
            self._started = key, replace(result, likelihood=conversion.unpacked(likelihood, self._grid))
        return self._started[1]

    def _corrections(self, marks: Marks, brush: str) -> Corrections:
        strokes = CompressedImage.of(self._labels(brush).image()) if brush else None
        curves, points = [np.array(curve) for curve in marks.curves], np.reshape(marks.edge_points, (-1, 3))
        return Corrections(curves, points, marks.apex_slice, marks.base_slice, strokes)

    def _brush(self, corrections: Corrections) -> Array:
        return corrections.strokes.voxels() if corrections.strokes else np.zeros(self._grid.voxels.shape, np.uint8)


def _is_another_lobe(curve: Points, newer: list[Points]) -> bool:
    """Whether a curve shares its plane with newer ones, and goes round another place than they do."""
    beside = [new for new in newer if share_a_plane(curve, new)]
    return bool(beside) and not any(goes_round_the_same_place(curve, new) for new in beside)
