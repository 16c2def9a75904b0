"""The result: how far to trust it, where to look, and its measurements."""

from functools import partial
from typing import TYPE_CHECKING

import qt

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.structures import ZONE_NOTICE

from ..scene import nodes, views
from ..scene.outline import Outline
from ..scene.result_nodes import LINES
from .state import PanelState
from .widgets import button, check_box, form, label, line_edit, row, say, section, set_items, set_text

if TYPE_CHECKING:
    from ProstateSegmentationLib.result.case import Result

_MOST_SLICES = 4


def verdict(outline: Outline, result: "Result") -> tuple[str, str]:
    """Who has checked the outline and what is in doubt, with the tint of its box. Only an approval makes that green."""
    from ProstateSegmentationLib.export.report import wording

    notes = [*(flag.message for flag in result.flags), *outline.record["notes"], *outline.motion_warnings]
    text = "\n".join([f"{wording.verdict(result)}.", *(f"• {note}" for note in dict.fromkeys(notes))])
    if result.review == "approved":
        return text, "warning" if result.quality.doubtful else "good"
    return text, "warning" if result.quality.doubtful or notes else "plain"


def _worth_a_look(outline: Outline) -> list[int]:
    """The least certain slices, in the order in which one scrolls, but for those beyond an end that was stated."""
    slices, marks = sorted(outline.record["review_slices"][:_MOST_SLICES]), outline.marks
    if (marks.apex_slice, marks.base_slice) == (None, None):
        return slices
    axis = outline.record["slice_axis"]
    upwards = 1 if nodes.read_volume(outline.volume).steps_mm[2, axis] > 0 else -1
    ends = {upwards: marks.apex_slice, -upwards: marks.base_slice}
    return [index for index in slices if all(end is None or way * (index - end) >= 0 for way, end in ends.items())]


def _title(outline: Outline) -> str:
    record = outline.record
    library = record["library"]
    origin = f"{record['parameters']['method']}, {library['name']} library" if library else "another outline"
    return f"{origin}, {record['review']}"


class ResultSection:
    def __init__(self, state: PanelState) -> None:
        self._state, self._settings = state, state.settings
        self.activity = state.new_activity()
        self.chooser = qt.QComboBox()
        self.chooser.toolTip = "Each press of Segment adds a result. Delete those you do not need in the Data module."
        self.chooser.connect("activated(int)", self._choose)
        self._chooser_row = row(label("Result:", wrap=False), self.chooser, stretch=self.chooser)
        self.volume = label()
        self.volume.styleSheet = "QLabel { font-size: 13pt; font-weight: bold }"
        self.quality = label()
        self.volume.toolTip = "An automatic outline has a range, meant to hold the true volume on nine scans in ten."
        self.slices = [
            button("", "Go to this slice, counted from 1.", partial(self._jump_to_slice, n))
            for n in range(_MOST_SLICES)
        ]
        self._slices_row = row(label("Worth a look:", wrap=False), *self.slices)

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
        self.psa = line_edit("optional", "Type this patient's serum PSA to get the PSA density.", self._type_psa)
        self.psa.maximumWidth = 80
        self._figures = form(
            ("Zones:", self.zones),
            ("Size:", row(*self.lines.values())),
            ("Ellipsoid:", row(self.ellipsoid, self.show_lines, stretch=self.ellipsoid)),
        )
        self.transform_note = label(
            "The volume is under a transform. These are the sizes in the scan itself, without it."
        )
        self._psa_row = row(label("PSA (ng/mL):", wrap=False), self.psa, self.density, stretch=self.density)
        #: What the figures were last worked out from.
        self._shown: object = None
        self.widget = section(
            "Result",
            self._chooser_row,
            self.volume,
            self._psa_row,
            self.quality,
            self._slices_row,
            self._figures,
            self.transform_note,
            self.activity.widget,
            collapsed=False,
        )

    def redraw(self) -> None:
        outline = self._state.outline
        self.widget.visible = bool(outline)
        if not outline:
            return
        every = self._state.logic.outlines(outline.volume)
        names = [f"Run {number}: {_title(one)}" for number, one in enumerate(every, 1)]
        set_items(self.chooser, names, every.index(outline))
        self._chooser_row.visible = len(every) > 1
        slices = _worth_a_look(outline)
        self._slices_row.visible = bool(slices) and outline.review != "approved"
        for place, jump in enumerate(self.slices):
            jump.visible = place < len(slices)
            jump.text = f"Slice {slices[place] + 1}" if place < len(slices) else ""
        self.transform_note.visible = bool(outline.volume.GetParentTransformNode())
        self._figures.visible = self.volume.visible = self._psa_row.visible = bool(outline.measurements)
        self.show_lines.checked = any(line.GetDisplayVisibility() for line in outline.lines.values())
        set_text(self.psa, self._settings.psa)
        shown = (outline.segmentation, outline.revision, outline.motion_warnings, self._settings.psa)
        if shown == self._shown:
            return
        self._shown = shown
        try:
            self._show_figures(outline, outline.shown_result())
        except InputError as refusal:
            self._shown = None
            self._figures.visible = self.volume.visible = self._psa_row.visible = False
            say(self.quality, str(refusal), "error")

    def _show_figures(self, outline: Outline, result: "Result") -> None:
        from ProstateSegmentationLib.export.report import wording
        from ProstateSegmentationLib.measurement.gland import Measurements, measure

        size = Measurements(**outline.measurements or {})
        say(self.quality, *verdict(outline, result))
        self.volume.text = f"Volume {wording.volume(result, size)}"
        least = "at least " * result.is_cut_off
        self.zones.text = (
            "not available"
            if size.peripheral_ml is None
            else f"peripheral {least}{size.peripheral_ml:.1f} mL, transition {least}{size.transition_ml:.1f} mL"
        )
        for name, jump in self.lines.items():
            jump.text = f"{name.capitalize()} {getattr(size, f'{name}_mm'):.0f} mm"
        placed = f", with the {' and '.join(result.lines)} as you placed" if result.lines else ""
        self.ellipsoid.text = f"{least}{size.ellipsoid_ml:.1f} mL{placed}"
        self.density.text = ""
        if psa := self._settings.psa:
            try:
                density = wording.density(result, measure(result, psa=psa))
                self.density.text = f"density {density}" if density else "no density, as the scan cuts the gland off"
            except InputError as refusal:
                self.density.text = str(refusal)

    def _choose(self, index: int) -> None:
        outline = self._state.logic.outlines(self._settings.volume)[index]
        self._settings.choose(outline.volume, outline)
        views.show(outline.volume, outline)
        self._state.changed()

    def _type_psa(self, text: str) -> None:
        self._settings.set_psa(text)
        self._state.changed()

    def _show_lines(self, visible: bool) -> None:
        if outline := self._state.outline:
            views.show_lines(outline, visible)
            self._state.changed()

    def _jump_to_line(self, name: str) -> None:
        if outline := self._state.outline:
            self.activity.attempt(lambda: views.jump_to_line(outline, name))

    def _jump_to_slice(self, place: int) -> None:
        if outline := self._state.outline:
            self.activity.attempt(lambda: views.jump_to_slice(outline, _worth_a_look(outline)[place]))
