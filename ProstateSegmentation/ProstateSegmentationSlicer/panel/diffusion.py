"""The ADC map that lesions are measured on: choosing it, showing it and the high-b series, and its alignment."""

from collections.abc import Callable

import qt

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.registration.series import NO_SHIFT

from ..scene import adc, attributes, study, views
from ..scene.nodes import Node
from ..scene.outline import Outline
from .activity import Activity
from .state import PanelState
from .widgets import check_box, column, combo_box, label, row, say, set_items

_OWN = "The study's own"
#: Each axis of LPS, by the direction in which it grows.
_DIRECTIONS = {"L": "to the patient's left", "P": "backwards", "S": "towards the head"}
_LONGEST_SHIFT_MM = 25


class DiffusionControls:
    """A part of the Lesions section, whose ``activity`` shows any refusal."""

    def __init__(self, state: PanelState, activity: Activity) -> None:
        self._state, self._activity = state, activity
        self.show_adc = check_box("ADC", "Show the aligned ADC map over the T2 in the axial view.", self._show_adc)
        self.show_high_b = check_box("High b", "Show the study's aligned high-b series there.", self._show_high_b)
        self.maps = combo_box("The map on which the lesions' mean ADC is measured.", self._choose)
        self.automatic = check_box(
            "Align", "Move the map to where it fits the T2. Untick to use it as it was acquired.", self._automate
        )
        self.shift = {axis: self._spin_box(axis, words) for axis, words in _DIRECTIONS.items()}
        self.alignment, self.doubt = label(), label()
        self._maps_row = row(label("ADC map:", wrap=False), self.maps, stretch=self.maps)
        self._shift_row = row(self.automatic, *self.shift.values())
        self.widget = column(self._maps_row, self._shift_row, self.alignment, self.doubt)
        #: For each item of `maps`: a volume node, None for the study's own, or "" for a map that came with the case.
        self._choices: list[Node] = []
        #: The shift at which the high-b series was last drawn.
        self._high_b_shift: object = None

    def redraw(self, outline: Outline, *, has_lesions: bool) -> None:
        volume, chosen, found = outline.volume, adc.chosen(outline.volume), outline.last_result.adc
        # A map that was loaded for another volume has no DICOM files to show that it is another patient's.
        loaded = [node for other in study.scans() for node in study.added_series(other)]
        unfit = (volume, *loaded, outline.likelihood, *study.companions(volume).values())
        offered = [node for node in study.scans() if node not in unfit or node is chosen]
        is_of_study = bool(found and found.dicom_numbers) or not (found and found.name)
        own = found.name if found and found.name and is_of_study and not chosen else _OWN
        brought = [] if chosen or is_of_study or not found else [found.name]
        self._choices = [*("" for _ in brought), None, *offered]
        names = [*brought, own, *(node.GetName() for node in offered)]
        set_items(self.maps, names, 0 if brought else self._choices.index(chosen))
        self._maps_row.visible = has_lesions or bool(offered)

        has_map = bool(found and found.image is not None)
        self._shift_row.visible = has_map
        say(self.alignment, found.alignment_note if found else "")
        if found and has_map:
            self.automatic.checked = found.reader_shift_mm is None
            for box, length_mm in zip(self.shift.values(), found.shift_mm or NO_SHIFT, strict=True):
                box.value = length_mm
        high_b = outline.aid(adc.HIGH_B)
        if views.is_over(high_b) and self._high_b_shift != (found and found.shift_mm):
            self._show_high_b(True)
        self.show_adc.checked, self.show_high_b.checked = views.is_over(adc.node_of(volume)), views.is_over(high_b)
        doubts = [flag.message for flag in found.warnings] if found else []
        if views.is_over(high_b):
            doubts.append(attributes.text(high_b, "warning"))
        say(self.doubt, "\n".join(filter(None, doubts)), "warning")

    def _spin_box(self, axis: str, words: str) -> qt.QDoubleSpinBox:
        box = qt.QDoubleSpinBox()
        box.setRange(-_LONGEST_SHIFT_MM, _LONGEST_SHIFT_MM)
        box.decimals, box.singleStep, box.suffix = 1, 0.5, f" {axis}"
        box.toolTip = f"How many mm the map is moved {words}. Change it to overrule the fit."
        box.connect("valueChanged(double)", self._move)
        return box

    def _do(self, action: Callable[[Outline], object]) -> None:
        if outline := self._state.outline:
            self._activity.attempt(lambda: action(outline))

    def _set_shift(self, shift_mm: tuple[float, ...] | None) -> None:
        self._do(lambda outline: outline.change(lambda result: psl.with_adc_shift(result, shift_mm)))

    def _automate(self, automatic: bool) -> None:
        self._set_shift(None if automatic else NO_SHIFT)

    def _move(self, _length_mm: float) -> None:
        if self._state.listening:
            self._set_shift(tuple(box.value for box in self.shift.values()))

    def _choose(self, index: int) -> None:
        def choose(outline: Outline) -> None:
            is_shown = views.is_over(adc.node_of(outline.volume))
            self._state.logic.setAdc(outline.volume, self._choices[index])
            if is_shown:
                self._show_adc(True)

        if self._choices[index] != "":
            self._do(choose)

    def _show_adc(self, visible: bool) -> None:
        def show(outline: Outline) -> None:
            if visible:
                outline.load_adc()
                if (found := outline.last_result.adc) and found.image is None:
                    raise psl.InputError(f"{found.note} Load the map into Slicer, and choose it as the ADC map.")
            views.show_over(adc.node_of(outline.volume), visible)

        self._do(show)

    def _show_high_b(self, visible: bool) -> None:
        def show(outline: Outline) -> None:
            if visible:
                outline.load_adc()
                result = outline.shown_result()
                self._high_b_shift = result.adc and result.adc.shift_mm
                adc.high_b(outline, result)
            views.show_over(outline.aid(adc.HIGH_B), visible)

        self._do(show)
