"""The second paper's level set, grown from a seed curve one step at a time, so that the user can watch it."""

import ProstateSegmentationLib as psl
from ProstateSegmentationLib._shared.arrays import Array
from ProstateSegmentationLib.corrections.outline import LevelSetRun

from . import attributes, drawing
from .nodes import Node
from .outline import Outline
from .result_nodes import add_closed_curve

COLOUR = (0.2, 0.9, 1.0)
_CONTOUR = "level set"


def seed_of(volume: Node) -> Node:
    """The seed curve that was last drawn on a volume, or None."""
    return attributes.linked(volume, "level_set_seed")


def new_seed(volume: Node) -> Node:
    """An empty seed curve in the place of the volume's last."""
    if not seed_of(volume):
        attributes.link(volume, "level_set_seed", add_closed_curve("Level-set seed", volume, COLOUR, 2.0))
    seed_of(volume).RemoveAllControlPoints()
    return seed_of(volume)


class Growth:
    """One run of the level set. The outline stays as it is until a step is taken.

    Parameters
    ----------
    outline
        A result that was segmented, with or without corrections.
    seed
        Closed curves in or around the gland, as (n, 3) control points in LPS mm. One off the gland is refused.

    Attributes
    ----------
    steps : list of LevelSetStep
        Those so far. The first is the seed itself.
    """

    def __init__(self, outline: Outline, seed: list[Array]) -> None:
        self.outline = outline
        self._coming = psl.level_set_steps(outline.result(), seed)
        self.steps: list[psl.LevelSetStep] = []

    @property
    def is_settled(self) -> bool:
        return bool(self.steps and self.steps[-1].settled)

    def advance(self) -> None:
        """Work out the next step. A level set that vanishes or does not settle is refused."""
        self.steps.append(next(self._coming))

    def is_taken(self, index: int) -> bool:
        """Whether the outline comes from a step."""
        step = self.steps[index]
        return self.outline.last_result.history.start.level_set == LevelSetRun(step.iteration, step.seed)

    def show(self, index: int | None) -> None:
        """Draw a step's surface in the views, beside the outline. None takes it away."""
        if index is None:
            self.outline.remove_aid(_CONTOUR)
        else:
            drawing.draw_contour(self.outline, _CONTOUR, [self.steps[index].image()], COLOUR)

    def take(self, index: int = -1) -> None:
        """Make a step the outline, as one correction that Undo takes back."""
        self.outline.change(lambda result: psl.with_level_set(result, self.steps[index]))
        self.show(None)
