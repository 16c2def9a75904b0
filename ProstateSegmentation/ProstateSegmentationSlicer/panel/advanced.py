"""The parameters. Every control is made from the library's declaration of it."""

from functools import partial
from typing import Any

import qt

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.parameters import DECLARATIONS, Declaration, Parameters

from .state import PanelState
from .widgets import Widget, button, check_box, form, label, line_edit, say, section


def _typed_number(text: str) -> float | str:
    """Text that is no number is kept as it is, for the library to refuse."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return text


def _tooltip(declaration: Declaration) -> str:
    if declaration.minimum is None:
        return declaration.help
    limits = f"{declaration.minimum:g} to {declaration.maximum:g} {declaration.unit}".strip()
    return f"{declaration.help}\nRange: {limits}. Default: {declaration.default:g}."


class AdvancedSection:
    """Only the values that the user has set are kept; the others follow the preset."""

    def __init__(self, state: PanelState) -> None:
        self._state, self._settings = state, state.settings
        self.controls = {declaration.name: self._control(declaration) for declaration in DECLARATIONS}
        self._labels = {declaration.name: label(f"{declaration.label}:", wrap=False) for declaration in DECLARATIONS}
        for declaration in DECLARATIONS:
            self.controls[declaration.name].toolTip = self._labels[declaration.name].toolTip = _tooltip(declaration)
        self.problem = label()
        self.likelihood = check_box(
            "Also make the likelihood map",
            "A volume that gives each voxel's likelihood of being gland, from 0 to 1.",
            partial(state.set, "likelihood"),
        )
        self.reset = button("Reset", "Return every parameter to its default.", lambda: state.set("parameters", {}))
        fields = form(*((self._labels[name], control) for name, control in self.controls.items()))
        self.widget = section("Advanced", fields, self.problem, self.likelihood, self.reset)

    def redraw(self) -> None:
        given, valid, problems = self._settings.get("parameters", {}), {}, []
        for name, value in given.items():
            try:
                Parameters(**{name: value})
                valid[name] = value
            except InputError as refusal:
                problems.append(str(refusal))
        parameters = Parameters(**valid)
        for declaration in DECLARATIONS:
            name = declaration.name
            self._show(declaration, given.get(name, getattr(parameters, name)))
            # A wrong value stays within reach, since it stops every run.
            self.controls[name].enabled = self._labels[name].enabled = (
                bool(parameters.uses(declaration)) or name in given.keys() - valid.keys()
            )
        say(self.problem, "\n".join(problems), "error")
        self.likelihood.checked = self._settings.get("likelihood", False)
        self.reset.enabled = bool(given)
        self.widget.text = "Advanced (changed)" if problems or parameters != Parameters() else "Advanced"

    def _set(self, name: str, value: Any) -> None:
        self._state.set("parameters", self._settings.get("parameters", {}) | {name: value})

    def _control(self, declaration: Declaration) -> Widget:
        keep = partial(self._set, declaration.name)
        if declaration.choices:
            control = qt.QComboBox()
            control.addItems(list(declaration.choices))
            control.connect("currentIndexChanged(int)", lambda index: keep(declaration.choices[index]))
        elif isinstance(declaration.default, bool):
            control = check_box("", "", keep)
        elif isinstance(declaration.default, int):
            control = qt.QSpinBox()
            control.setRange(declaration.minimum, declaration.maximum)
            control.suffix = f" {declaration.unit}".rstrip()
            control.connect("valueChanged(int)", keep)
        else:
            # A spin box cannot show values that span ten orders of magnitude.
            control = line_edit(
                f"{declaration.minimum:g} to {declaration.maximum:g}", "", lambda text: keep(_typed_number(text))
            )
        return control

    def _show(self, declaration: Declaration, value: Any) -> None:
        control = self.controls[declaration.name]
        if declaration.choices:
            control.currentIndex = control.findText(str(value))
        elif isinstance(declaration.default, bool):
            control.checked = bool(value)
        elif isinstance(declaration.default, int):
            if control.value != value:
                control.value = value
        elif _typed_number(control.text) != value:
            control.text = value if isinstance(value, str) else f"{value:.10g}"
