"""Every step of a case's correction, so that Undo reaches any depth and is stored with the case."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import SimpleITK as sitk

from ..imaging.compressed import CompressedImage
from ..imaging.geometry import Geometry
from .corrections import Corrections
from .outline import Outline, Start

#: LPS mm.
Point = tuple[float, ...]
#: The control points of a closed curve.
Curve = tuple[Point, ...]
#: The two ends of "width", "height" or "length".
Lines = Mapping[str, tuple[Point, Point]]


@dataclass(frozen=True)
class LesionShape:
    """A lesion's curves, and its voxels with any brush edits."""

    curves: tuple[Curve, ...]
    mask: CompressedImage
    #: The series that they were drawn on, and how far they had moved with it, as in `Region`.
    source_grid: Geometry | None
    shift_mm: tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Step:
    """A case after some corrections."""

    #: Which of the history's starts they correct.
    start: int
    corrections: Corrections
    #: What they gave. None if brush strokes were added since, so that it must be worked out again.
    outline: Outline | None
    #: The measuring lines that a person had placed. Those of the present step are the result's own.
    lines: Lines = field(default_factory=dict)
    #: The shapes that lesions take on a return to this step, by `Region.key`. Lesions that keep theirs are left out.
    lesions: Mapping[str, LesionShape] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class History:
    """The steps of a case, the oldest first. Those after ``position`` were undone."""

    starts: tuple[Start, ...] = ()
    steps: tuple[Step, ...] = ()
    position: int = 0

    @classmethod
    def starting(cls, start: Start, corrections: Corrections | None = None) -> "History":
        """A history of one step. ``corrections`` are those that the start's outline follows already."""
        return cls((start,), (Step(0, corrections or Corrections(), start.outline),))

    @property
    def step(self) -> Step:
        """The present one."""
        return self.steps[self.position]

    @property
    def start(self) -> Start:
        """What the present step corrects."""
        return self.starts[self.step.start]

    @property
    def outline(self) -> Outline:
        """That of the present step."""
        assert self.step.outline, "a step gets its outline when it becomes the present one"
        return self.step.outline

    @property
    def automatic(self) -> Outline | None:
        """The outline as it was first segmented. None if it came from elsewhere."""
        return None if self.starts[0].by_person else self.starts[0].outline

    @property
    def is_corrected(self) -> bool:
        """Whether a person has had a hand in the present outline."""
        return self.start.by_person or self.step.corrections.move_surface or self.outline != self.start.outline

    @property
    def can_undo(self) -> bool:
        return self.position > 0

    @property
    def can_redo(self) -> bool:
        return self.position < len(self.steps) - 1

    def likelihood(self) -> sitk.Image | None:
        """That of the present start or else of the first, from 0 to 1 in steps of 1/255."""
        levels = self.start.likelihood or self.starts[0].likelihood
        if levels is None:
            return None
        return CompressedImage.of_voxels(levels.cropped() / np.float32(255), levels.geometry, levels.first).image()

    def with_present(self, step: Step) -> "History":
        """The same history with another present step."""
        return replace(self, steps=(*self.steps[: self.position], step, *self.steps[self.position + 1 :]))

    def then(self, start: Start, corrections: Corrections, outline: Outline) -> "History":
        """Go on from the present step, dropping any that were undone."""
        starts = self.starts if start in self.starts else (*self.starts, start)
        step = Step(starts.index(start), corrections, outline)
        return History(starts, (*self.steps[: self.position + 1], step), self.position + 1)

    def with_strokes(self, strokes: CompressedImage | None, outline: Outline, scan: sitk.Image) -> "History":
        """Add brush strokes to every step of the present start, so that Undo never takes one back.

        Parameters
        ----------
        strokes
            As in `Corrections`.
        outline
            The present one with those strokes.
        scan
            Any image on the scan's grid.
        """

        def painted(step: Step) -> Step:
            if step.start != self.step.start:
                return step
            return replace(step, corrections=step.corrections.with_strokes(strokes, scan), outline=None)

        history = replace(self, steps=tuple(map(painted, self.steps)))
        corrections = history.step.corrections
        if outline == self.start.outline and not corrections.move_surface:
            corrections = Corrections()
        return history.with_present(replace(history.step, corrections=corrections, outline=outline))
