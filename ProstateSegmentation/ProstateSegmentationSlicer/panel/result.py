"""The result: how far to trust it, where to look, and its measurements."""

from functools import partial

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.export.report import wording
from ProstateSegmentationLib.io.slice_names import slice_name
from ProstateSegmentationLib.measurement.gland import Measurements
from ProstateSegmentationLib.structures import ZONE_NOTICE

from ..scene import nodes, typed_psa, views
from ..scene.outline import Outline
from ..scene.result_nodes import LINES
from .state import PanelState
from .widgets import (
    button,
    check_box,
    column,
    combo_box,
    emphasise,
    faint,
    form,
    label,
    line_edit,
    row,
    say,
    section,
    set_items,
    set_text,
)

_MOST_SLICES = 4


class ResultSection:
    """The volume and the verdict, which stay in sight, and the doubts behind that verdict."""

    def __init__(self, state: PanelState) -> None:
        self._state, self._settings = state, state.settings
        self.activity = state.new_activity()
        self.volume, self.quality, self.notes = label(), label(), label()
        emphasise(self.volume, True, scale=1.25)
        self.volume.toolTip = "Until approval it has a range, meant to hold the true volume on nine scans in ten."
        self.chooser = combo_box(
            "Each press of Segment adds a result. Delete those you do not need in the Data module.", self._choose
        )
        self._chooser_row = row(label("Result:", wrap=False), self.chooser, stretch=self.chooser)
        self.slices = [button("", "", partial(self._jump_to_slice, place)) for place in range(_MOST_SLICES)]
        self._slices_row = row(label("Worth a look:", wrap=False), *self.slices)
        for jump in self.slices:
            jump.minimumWidth = 1
        self.alignment = faint(label())
        self.summary = column(self.volume, self.quality)
        self.widget = column(self.notes, self.activity.widget, self._chooser_row, self._slices_row, self.alignment)

    def redraw(self) -> None:
        outline = self._state.outline
        self.summary.visible = self.widget.visible = bool(outline)
        if not outline:
            return
        every = self._state.logic.outlines(outline.volume)
        names = [f"Run {number}: {_title(one)}" for number, one in enumerate(every, 1)]
        set_items(self.chooser, names, every.index(outline))
        self._chooser_row.visible = len(every) > 1
        say(self.alignment, "\n".join(outline.alignment_notes))
        try:
            result = outline.shown_result()
        except psl.InputError as refusal:
            self.volume.visible = self.notes.visible = self._slices_row.visible = False
            say(self.quality, str(refusal), "error")
            return
        say(self.volume, f"Volume {wording.volume(result, Measurements(**outline.measurements or {}))}")
        self._show_verdict(outline, result)
        self._show_slices(outline, result)

    def _show_verdict(self, outline: Outline, result: psl.Result) -> None:
        """Only an approval makes it green."""
        flags = (*result.flags, *result.warnings)
        notes = dict.fromkeys([*(flag.message for flag in flags), *result.scan.notes, *outline.motion_warnings])
        if outline.review == "approved" and not result.quality.doubtful:
            tint = "good"
        else:
            tint = "warning" if result.quality.doubtful or notes else "plain"
        count = f" {len(notes)} {'note' if len(notes) == 1 else 'notes'} below." if notes else ""
        say(self.quality, f"{wording.verdict(result)}.{count}", tint)
        say(self.notes, "\n".join(f"• {note}" for note in notes), "warning")

    def _show_slices(self, outline: Outline, result: psl.Result) -> None:
        slices = _worth_a_look(outline)
        self._slices_row.visible = bool(slices) and outline.review != "approved"
        for place, jump in enumerate(self.slices):
            jump.visible = place < len(slices)
        for jump, index in zip(self.slices, slices, strict=False):
            name = slice_name(result.scan, index, result.quality.slice_axis)
            jump.text, jump.toolTip = name.rpartition(", ")[2].capitalize(), f"Go to {name}."

    def _choose(self, index: int) -> None:
        outline = self._state.logic.outlines(self._settings.volume)[index]
        self._settings.choose(outline.volume, outline)
        views.show(outline.volume, outline)
        self._state.changed()

    def _jump_to_slice(self, place: int) -> None:
        if outline := self._state.outline:
            self.activity.attempt(lambda: views.jump_to_slice(outline, _worth_a_look(outline)[place]))


class MeasurementSection:
    def __init__(self, state: PanelState) -> None:
        self._state, self._settings = state, state.settings
        self.activity = state.new_activity()
        self.zones, self.ellipsoid, self.density = label(), label(), label()
        self.zones.toolTip = ZONE_NOTICE
        self.ellipsoid.toolTip = "Width × height × length × 0.52, as in PI-RADS."
        self.lines = {
            name: button(
                "", f"Show the line that measures the {name}. You can drag its ends.", partial(self._jump_to_line, name)
            )
            for name in LINES
        }
        self.show_lines = check_box("Show lines", "Show the three measurement lines in the views.", self._show_lines)
        self.psa = line_edit("ng/mL", "Type this patient's serum PSA in ng/mL to get the PSA density.", self._type_psa)
        self.psa.maximumWidth = 70
        self.transform_note = label(
            "The volume is under a transform. These are the sizes in the scan itself, without it."
        )
        figures = form(
            ("PSA:", row(self.psa, self.density, stretch=self.density)),
            ("Zones:", self.zones),
            ("Ellipsoid:", row(self.ellipsoid, self.show_lines, stretch=self.ellipsoid)),
        )
        self.widget = section(
            "Measurements",
            figures,
            row(*self.lines.values()),
            self.transform_note,
            self.activity.widget,
            collapsed=False,
        )

    def redraw(self) -> None:
        outline = self._state.outline
        self.widget.visible = bool(outline and outline.measurements)
        set_text(self.psa, self._settings.psa)
        if not (outline and outline.measurements):
            return
        result, size = outline.shown_result(), Measurements(**outline.measurements)
        self.transform_note.visible = bool(outline.volume.GetParentTransformNode())
        self.show_lines.checked = any(line.GetDisplayVisibility() for line in outline.lines.values())
        least = "at least " if result.is_cut_off else ""
        self.zones.text = (
            "not available"
            if size.peripheral_ml is None
            else f"peripheral {least}{size.peripheral_ml:.1f} mL, transition {least}{size.transition_ml:.1f} mL"
        )
        for name, jump in self.lines.items():
            jump.text = f"{name.capitalize()} {getattr(size, f'{name}_mm'):.0f} mm"
        placed = f", with the {' and '.join(result.lines)} as you placed" if result.lines else ""
        self.ellipsoid.text = f"{least}{size.ellipsoid_ml:.1f} mL{placed}"
        self.density.text = _density(outline, result, size)

    def _type_psa(self, text: str) -> None:
        self._settings.set_psa(text)
        if outline := self._state.outline:
            self.activity.attempt(outline.update)

    def _show_lines(self, visible: bool) -> None:
        if outline := self._state.outline:
            views.show_lines(outline, visible)
            self._state.changed()

    def _jump_to_line(self, name: str) -> None:
        if outline := self._state.outline:
            self.activity.attempt(lambda: views.jump_to_line(outline, name))


def _density(outline: Outline, result: psl.Result, size: Measurements) -> str:
    try:
        if typed_psa.ng_per_ml(outline.volume) is None:
            return ""
    except psl.InputError as refusal:
        return str(refusal)
    density = wording.density(result, size)
    return f"density {density}" if density else "no density, as the scan cuts the gland off"


def _worth_a_look(outline: Outline) -> list[int]:
    """The least certain slices, in the order in which one scrolls, but for those beyond an end that was stated."""
    quality, stated = outline.last_result.quality, outline.corrections
    slices = sorted(quality.review_slices[:_MOST_SLICES])
    if (stated.apex_slice, stated.base_slice) == (None, None):
        return slices
    upwards = 1 if nodes.read_volume(outline.volume).steps_mm[2, quality.slice_axis] > 0 else -1
    ends = {upwards: stated.apex_slice, -upwards: stated.base_slice}
    return [index for index in slices if all(end is None or way * (index - end) >= 0 for way, end in ends.items())]


def _title(outline: Outline) -> str:
    result = outline.last_result
    origin = f"{result.parameters.method}, {result.library['name']} library" if result.library else "another outline"
    return f"{origin}, {outline.review}"
