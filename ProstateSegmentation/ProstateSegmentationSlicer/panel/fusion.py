"""The fusion at work: its method, λ and γ, and what each atlas and each stage makes of the scan."""

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.parameters import DECLARATIONS

from .. import tasks
from ..scene import other_outlines, stages
from ..scene.nodes import Node
from ..scene.outline import Outline
from .parameters import ParameterForm, chosen_parameters
from .state import PanelState
from .widgets import button, column, combo_box, form, label, row, say, set_items, timer

FUSION_PARAMETERS = ("method", "atlas_count", "lambda_", "gamma_a", "gamma_i")
#: The fusion runs once the typing has rested this long.
_TYPING_PAUSE_MS = 400
_MOVED = "moved"


class FusionSection:
    """A changed parameter is applied at once to the result on show, unless that is approved."""

    def __init__(self, state: PanelState) -> None:
        self._state, self._settings = state, state.settings
        self.activity = state.new_activity()
        self.typing_timer = timer(self._follow_parameters)
        self.form = ParameterForm(state, (one for one in DECLARATIONS if one.name in FUSION_PARAMETERS), self._wait)
        self.form.controls["atlas_count"].specialValueText = "automatic"
        self.run = button("", "Get each registered atlas and each stage's map, with these settings.", self._run)
        self.shown = combo_box("Lay a stage's map, or a registered atlas with its outline, over the scan.", self._show)
        self.reference = combo_box("An outline in the scene to score each stage against.", self._choose_reference)
        self.dice = label()
        self._reference_row = form(("Reference:", self.reference))
        self._result_controls = column(
            row(label("Show:", wrap=False), self.shown, self.run, stretch=self.shown), self._reference_row, self.dice
        )
        self.widget = column(self.form.widget, self._result_controls, self.activity.widget)
        self._outline: Outline | None = None
        #: What `shown` offers and has chosen. None is the outline alone.
        self._names: list[str | None] = [None]
        self._name: str | None = None
        self._references: list[Node] = []
        self._reference: Node = None
        #: What the Dice scores were last worked out from.
        self._scored: object = None

    def redraw(self) -> None:
        self.form.redraw()
        outline = self._fused_outline
        self._result_controls.visible = bool(outline)
        if outline != self._outline:
            self._outline, self._name, self._reference = outline, None, None
        if not outline:
            return
        names = stages.names(outline)
        has_stages, is_changed = any(names.values()), bool(self._changes(outline))
        moved = [_MOVED] if has_stages and any(stages.moved(outline) or ()) else []
        self._names = [None, *moved, *names["maps"], *names["atlases"]]
        self._name = self._name if self._name in self._names else None
        set_items(self.shown, list(map(_title, self._names)), self._names.index(self._name))
        self.shown.enabled = has_stages
        self.run.text = "Fuse again" if is_changed else "Get the stages"
        self.run.visible, self.run.enabled = is_changed or not has_stages, self._state.idle
        self._references = other_outlines.in_scene() if has_stages else []
        self._reference_row.visible = bool(self._references)
        self._score(outline)

    @property
    def _fused_outline(self) -> Outline | None:
        """The result on show, if it came from the atlases."""
        outline = self._state.outline
        return outline if outline and outline.last_result.library else None

    def _changes(self, outline: Outline) -> dict[str, object]:
        """This section's values that differ from those which made a result."""
        chosen, used = chosen_parameters(self._settings)[0].as_dict(), outline.last_result.parameters.as_dict()
        return {name: chosen[name] for name in FUSION_PARAMETERS if chosen[name] != used[name]}

    def _wait(self) -> None:
        self.typing_timer.start(_TYPING_PAUSE_MS)

    def _follow_parameters(self) -> None:
        outline = self._fused_outline
        if not (outline and self._changes(outline)) or chosen_parameters(self._settings)[1]:
            return
        if outline.review == "approved":
            self.activity.say("The approved outline stays as it is. Fuse again changes it, and withdraws the approval.")
            self._state.changed()
        elif self._state.idle:
            self._run()
        else:
            self._wait()

    def _run(self) -> None:
        outline = self._fused_outline
        if not outline:
            return
        changes = self._changes(outline)

        def fused(_: Outline) -> None:
            added_ml, removed_ml = (changes and stages.moved(outline)) or (0, 0)
            if changes:
                self.activity.say(f"The outline gained {added_ml:.2f} mL and lost {removed_ml:.2f} mL.", "plain")
            if outline != self._state.outline:
                return
            if not changes:
                self._name = next(iter(stages.names(outline)["maps"]), None)
            elif self._name in (None, _MOVED):
                self._name = _MOVED if added_ml or removed_ml else None
            stages.show(outline, self._name)

        self.activity.start(lambda: tasks.fuse_again(outline, changes), fused)

    def _show(self, index: int) -> None:
        self._name = self._names[index]
        if outline := self._fused_outline:
            self.activity.attempt(lambda: stages.show(outline, self._name))

    def _choose_reference(self, index: int) -> None:
        self._reference = self._references[index]
        self._state.changed()

    def _score(self, outline: Outline) -> None:
        if not self._references:
            say(self.dice, "")
            self._scored = None
            return
        if self._reference not in self._references:
            self._reference = self._references[-1]
        names = [node.GetName() for node in self._references]
        set_items(self.reference, names, self._references.index(self._reference))
        inputs = (outline.revision, self._reference)
        if inputs == self._scored:
            return
        self._scored = inputs
        try:
            scores = stages.dice(outline, self._reference)
        except InputError as refusal:
            say(self.dice, str(refusal), "error")
        else:
            say(self.dice, "Dice: " + ", ".join(f"{name} {score:.3f}" for name, score in scores.items()))


def _title(name: str | None) -> str:
    if name is None:
        return "The outline alone"
    if name == _MOVED:
        return "What moved"
    if name.startswith("atlas-"):
        return "Atlas " + name.removeprefix("atlas-").replace("-mirrored", ", mirrored")
    return f"The {name}'s map"
