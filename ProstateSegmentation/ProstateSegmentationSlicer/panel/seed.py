"""The level-set seed curve: a rough curve from which the second paper's level set grows, while the user watches."""

from collections.abc import Callable

import qt

from ProstateSegmentationLib import InputError

from ..scene import level_set, nodes, views
from ..scene.level_set import Growth
from ..scene.nodes import Node
from ..scene.outline import Outline
from .state import PanelState
from .widgets import button, column, label, row, say, section, timer

#: How long each step stays in the views while the level set grows.
_STEP_MS = 40
_INTRODUCTION = "Draw a rough closed curve in or around the gland. A level set grows from it, in 3D, to the edge."
_DRAWING = "Click a few points in or around the gland in one slice, and right-click to finish."


class SeedSection:
    def __init__(self, state: PanelState, segment: Callable[[], None]) -> None:
        """``segment`` presses Segment, since the level set moves over a result's likelihood."""
        self._state, self._segment = state, segment
        self.activity = state.new_activity()
        self.hint = label()
        self.draw = button("Draw seed", "Start a new seed curve. The level set grows when you finish it.", self._draw)
        self.grow = button("Grow again", "Grow the level set from the seed as it lies now.", self._start)
        self.steps = qt.QSlider(qt.Qt.Horizontal)
        self.steps.toolTip = "Step back through the level set's iterations."
        self.steps.connect("valueChanged(int)", self._look_at)
        self.use = button("Use this step", "Make the iteration on show the outline. Undo takes that back.", self._use)
        self._stepping = column(row(self.steps, self.use, stretch=self.steps))
        self.widget = section(
            "Level-set seed curve", self.hint, row(self.draw, self.grow), self._stepping, self.activity.widget
        )
        self.widget.connect("contentsCollapsed(bool)", self._fold)
        self.growth: Growth | None = None
        self.timer = timer(self._advance)
        #: The seed that is on show, and whether it is to grow as soon as it is drawn and there is a result.
        self._seed: Node = None
        self._is_waiting = self._has_segmented = False
        #: The index of the step that the slider is on.
        self._shown = -1

    def redraw(self) -> None:
        outline, volume = self._state.outline, self._state.settings.volume
        seed: Node = level_set.seed_of(volume) if volume else None
        if seed is not self._seed:
            self._change_to(seed)
        if self.growth and self.growth.outline != outline:
            self.end()
        is_placing = bool(seed) and nodes.being_placed() is seed
        is_drawn = bool(seed) and not is_placing and seed.GetNumberOfDefinedControlPoints() >= 3
        if self._is_waiting and not is_placing and self._state.idle:
            self._go_on(is_drawn)
        self.draw.enabled = bool(volume) and (bool(outline) or self._state.idle)
        self.grow.enabled = is_drawn and self._state.idle and not self.timer.active
        growth = self.growth
        self._stepping.visible = bool(growth and growth.steps)
        say(self.hint, _DRAWING if is_placing else self._progress(growth) if growth and growth.steps else _INTRODUCTION)
        if growth and growth.steps:
            self.steps.setRange(0, len(growth.steps) - 1)
            self.steps.value, self.steps.enabled = self._shown, not self.timer.active
            is_taken = growth.is_taken(self._shown)
            self.use.enabled = not (is_taken or self.timer.active)
            if seed and not is_placing:
                seed.SetDisplayVisibility(not (is_taken or self.widget.collapsed))

    def end(self) -> None:
        """Stop any level set, and take its surface out of the views."""
        self.timer.stop()
        growth, self.growth = self.growth, None
        if growth and growth.outline in Outline.all():
            growth.show(None)

    def _progress(self, growth: Growth) -> str:
        step, last = growth.steps[self._shown], growth.steps[-1]
        if self.timer.active:
            return f"Iteration {step.iteration}: {step.volume_ml:.0f} mL."
        if step.settled:
            return f"It settled after {step.iteration} iterations. Drag the slider to step back through them."
        return f"Iteration {step.iteration} of {last.iteration}: {step.volume_ml:.0f} mL."

    def _change_to(self, seed: Node) -> None:
        """One patient's seed never lies over another's scan."""
        if self._seed and self._seed.GetScene():
            self._seed.SetDisplayVisibility(False)
            if nodes.being_placed() is self._seed:
                views.stop_placing()
        self._seed, self._is_waiting = seed, False

    def _fold(self, collapsed: bool) -> None:
        """The seed and an earlier iteration are in the views only while their section is open."""
        if self._seed and self._seed.GetScene() and nodes.being_placed() is not self._seed:
            self._seed.SetDisplayVisibility(not collapsed)
        if collapsed and not self.timer.active:
            self.end()

    def _draw(self) -> None:
        def draw() -> None:
            views.stop_placing()
            self.end()
            self._seed = level_set.new_seed(self._state.settings.volume)
            views.place_in(self._seed)
            self._is_waiting, self._has_segmented = True, False

        self.activity.attempt(draw)

    def _start(self) -> None:
        self._is_waiting, self._has_segmented = True, False
        self.activity.clear()
        self._state.changed()

    def _go_on(self, is_drawn: bool) -> None:
        """Segment first, once, if there is no result."""
        outline = self._state.outline
        if is_drawn and not outline and not self._has_segmented:
            self._has_segmented = True
            self._segment()
            self._state.changed()
            return
        self._is_waiting = False
        if not is_drawn:
            self.activity.say("The seed has fewer than three points; draw it again.", "error")
        elif outline:
            self.activity.attempt(lambda: self._begin(outline))

    def _begin(self, outline: Outline) -> None:
        self.end()
        self._seed.SetDisplayVisibility(True)
        self._shown = 0
        self.growth = Growth(outline, [nodes.read_curve(self._seed, outline.volume)])
        self.timer.start(0)

    def _advance(self) -> None:
        growth = self.growth
        if not (growth and growth.outline in Outline.all()):
            return
        try:
            growth.advance()
            self._shown = len(growth.steps) - 1
            if growth.is_settled:
                growth.take()
            else:
                growth.show(self._shown)
                self.timer.start(_STEP_MS)
        except InputError as refusal:
            self.activity.say(str(refusal), "error")
        self._state.changed()

    def _look_at(self, index: int) -> None:
        if self._state.listening and (growth := self.growth):
            self._shown = index
            self.activity.attempt(lambda: growth.show(None if growth.is_taken(index) else index))

    def _use(self) -> None:
        if growth := self.growth:
            self.activity.attempt(lambda: growth.take(self._shown))
