"""A form of parameters. Every control is made from the library's declaration of it."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import qt

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.parameters import Declaration, Parameters

from ..settings import Settings
from .state import PanelState
from .widgets import Widget, check_box, combo_box, form, label, line_edit, say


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


def chosen_parameters(settings: Settings) -> tuple[Parameters, dict[str, str]]:
    """The parameters with the user's valid values, and what is wrong with each of the others, by its name."""
    valid, problems = {}, {}
    for name, value in settings.get("parameters", {}).items():
        try:
            Parameters(**{name: value})
            valid[name] = value
        except InputError as refusal:
            problems[name] = str(refusal)
    return Parameters(**valid), problems


class ParameterForm:
    """Only the values that the user has set are stored; the others follow the preset. ``edited`` hears of each."""

    def __init__(
        self, state: PanelState, declarations: Iterable[Declaration], edited: Callable[[], None] = lambda: None
    ) -> None:
        self._state, self._settings, self._edited = state, state.settings, edited
        self._declarations = {declaration.name: declaration for declaration in declarations}
        self.controls = {name: self._control(one) for name, one in self._declarations.items()}
        self._labels = {name: label(f"{one.label}:", wrap=False) for name, one in self._declarations.items()}
        for name, declaration in self._declarations.items():
            self.controls[name].toolTip = self._labels[name].toolTip = _tooltip(declaration)
        self.problem = label()
        self.widget = form(*((self._labels[name], control) for name, control in self.controls.items()))
        self.widget.layout().addRow(self.problem)

    def redraw(self) -> None:
        parameters, problems = chosen_parameters(self._settings)
        values = parameters.as_dict() | self._settings.get("parameters", {})
        for name, declaration in self._declarations.items():
            self._show(declaration, values[name])
            # A wrong value stays within reach, since it stops every run.
            is_used = bool(parameters.uses(declaration))
            self.controls[name].enabled = self._labels[name].enabled = is_used or name in problems
        say(self.problem, "\n".join(text for name, text in problems.items() if name in self.controls), "error")

    def _set(self, name: str, value: Any) -> None:
        if self._state.listening:
            self._state.set("parameters", self._settings.get("parameters", {}) | {name: value})
            self._edited()

    def _control(self, declaration: Declaration) -> Widget:
        keep = partial(self._set, declaration.name)
        if declaration.choices:
            control = combo_box("", lambda index: keep(declaration.choices[index]))
            control.addItems(list(declaration.choices))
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
