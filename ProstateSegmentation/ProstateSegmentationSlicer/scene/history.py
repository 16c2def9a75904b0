"""Every step of an outline's correction, as plain values, so that Undo reaches any depth and is saved with the scene.

A step holds marks and no result: the outline of any step is worked out afresh from where it started.
"""

from dataclasses import dataclass, field
from typing import Any

from .marks import Marks


@dataclass(frozen=True)
class Start:
    """An outline before its corrections."""

    #: From `Volume.as_text`.
    labels: str
    record: dict[str, Any]
    #: The marks that it already follows, such as the curves that Segment was given.
    marks: Marks = field(default_factory=Marks)


@dataclass(frozen=True)
class Step:
    marks: Marks
    #: The voxels that the brush has settled, as text; "" if there are none. A stroke is added to every step, so
    #: that Undo never takes one back.
    brush: str = ""
    #: Which of the history's starts it corrects.
    start: int = 0


@dataclass
class History:
    #: `Volume.grid` of the volume. Nothing here holds on another.
    grid: list[float]
    starts: list[Start]
    steps: list[Step]
    #: The labels that the present step gave, as text. Where the segments differ, the brush has been at work since.
    applied: str
    position: int = 0

    @classmethod
    def starting(cls, grid: list[float], start: Start) -> "History":
        return cls(grid, [start], [Step(start.marks)], start.labels)

    @classmethod
    def from_json(cls, kept: dict[str, Any]) -> "History":
        starts = [Start(one["labels"], one["record"], Marks(**one["marks"])) for one in kept["starts"]]
        steps = [Step(Marks(**one["marks"]), one["brush"], one["start"]) for one in kept["steps"]]
        return cls(kept["grid"], starts, steps, kept["applied"], kept["position"])

    def as_json(self) -> dict[str, Any]:
        # Unlike `asdict`, this does not copy every coordinate of every step.
        starts, steps = ([vars(one) | {"marks": vars(one.marks)} for one in some] for some in (self.starts, self.steps))
        return vars(self) | {"starts": starts, "steps": steps}

    @property
    def step(self) -> Step:
        return self.steps[self.position]

    @property
    def start(self) -> Start:
        return self.starts[self.step.start]

    def add(self, step: Step) -> None:
        """Go on from the present step, dropping any that were undone."""
        self.position += 1
        self.steps[self.position :] = [step]
