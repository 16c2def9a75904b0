"""Lesions and margins: drawing them, their figures, and the reader's category and comment."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import qt

import ProstateSegmentationLib as psl
from ProstateSegmentationLib._shared.arrays import Array
from ProstateSegmentationLib.export.findings import Findings
from ProstateSegmentationLib.export.report import wording
from ProstateSegmentationLib.imaging.geometry import volume_ml
from ProstateSegmentationLib.result import margins

from ..scene import editor, lesions, nodes, views
from ..scene.outline import Outline
from .diffusion import DiffusionControls
from .state import PanelState
from .widgets import (
    Table,
    agreed,
    button,
    check_box,
    column,
    combo_box,
    label,
    line_edit,
    row,
    say,
    section,
    set_items,
    set_text,
)

_CATEGORIES = ["No category", *(f"PI-RADS {category}" for category in range(1, 6))]
_DRAWING = "Click around the lesion in one slice, on the T2 or the ADC, and right-click to finish."
_ONE_SLICE = "It is outlined on one slice. For its volume, add a curve in the sagittal view, or on its end slices."
#: The rows of the report that have controls of their own here.
_READERS_ROWS = ("PI-RADS category", "Comment")
_USUAL_MARGIN_MM = 3.0


class _Figures(NamedTuple):
    """What is shown of a lesion that is not empty."""

    cells: list[str]
    details: str
    centre_lps: Array


class LesionSection:
    def __init__(self, state: PanelState) -> None:
        self._state = state
        self.activity = state.new_activity()
        self.diffusion = DiffusionControls(state, self.activity)
        self.add = button("Add lesion", "Outline a lesion that you have found. The module finds none.", self._add)
        self.margin = button(
            "Add margin", "Add the gland with this margin as a structure of its own. The gland stays.", self._add_margin
        )
        self.margin_mm = qt.QDoubleSpinBox()
        self.margin_mm.setRange(margins.SMALLEST_MM, margins.LARGEST_MM)
        self.margin_mm.decimals, self.margin_mm.suffix, self.margin_mm.value = 1, " mm", _USUAL_MARGIN_MM
        self.margin_mm.toolTip = "The size of the margin."
        self.show_sectors = check_box(
            "Sectors",
            "Show the PI-RADS sectors. Slicer's Data Probe names the one under the mouse. Only the border between "
            "the zones follows the scan; the others are geometric.",
            self._show_sectors,
        )
        self.table = Table(["Lesion", "PI-RADS", "Diameter", "Volume", "Zone"], 80, picked=self._pick)
        self.category = combo_box("Your own assessment. The module suggests none.", self._set_category)
        self.draw = button("Add curve", "Outline this lesion in a further slice or view.", self._draw)
        self.brush = button("Brush", "Paint or erase this one in Segment Editor.", self._brush)
        self.delete = button("Delete", "Delete this one and its curves.", self._delete)
        self.comment = line_edit("Comment", "Your own words on this lesion, for the report.", self._set_comment)
        self.hint, self.details = label(), label()
        self._lesion_controls = column(
            self.table.widget,
            row(self.draw, self.brush, self.delete),
            row(self.category, self.comment, stretch=self.comment),
            self.details,
        )
        #: The ID of the selected segment.
        self._selected = ""
        #: By segment ID, with the result that they were worked out from.
        self._figures: dict[str, _Figures] = {}
        self._measured: psl.Result | None = None
        self.widget = section(
            "Lesions",
            row(self.add, self.margin, self.margin_mm),
            row(label("Show:", wrap=False), self.diffusion.show_adc, self.diffusion.show_high_b, self.show_sectors),
            self.hint,
            self._lesion_controls,
            self.diffusion.widget,
            self.activity.widget,
        )
        self.widget.connect("contentsCollapsed(bool)", state.changed)

    def redraw(self) -> None:
        outline = self._state.outline
        self.widget.visible = bool(outline)
        if not outline:
            self._measured = None
            return
        ids = lesions.ids(outline)
        self.widget.text = f"Lesions ({len(ids)})" if ids else "Lesions"
        if self.widget.collapsed:
            return
        self._measure(outline)
        listed = {name: one for name, one in outline.regions.items() if name in ids or margins.is_margin(one)}
        self._selected = self._selected if self._selected in listed else next(reversed(listed), "")
        self.table.fill({name: self._cells(region) for name, region in listed.items()})
        self.table.select(self._selected)
        self._lesion_controls.visible = bool(listed)
        if selected := listed.get(self._selected):
            set_items(self.category, _CATEGORIES, selected.category or 0)
            set_text(self.comment, selected.comment)
            self.category.enabled = self.comment.enabled = self.draw.enabled = selected.structure.is_lesion
        say(self.details, self._figures[self._selected].details if self._selected in self._figures else "")
        say(self.hint, _DRAWING if nodes.being_placed() in outline.lesion_curves else "")
        self.show_sectors.checked = views.shows_sectors(outline)
        self.diffusion.redraw(outline, has_lesions=bool(ids))

    def follow_curves(self) -> None:
        """Apply what the user has done to the lesions' curves."""
        try:
            if (outline := self._state.outline) and outline.follow_lesion_curves():
                self.activity.clear()
                self._state.changed()
        except psl.InputError as refusal:
            self.activity.say(str(refusal), "error")

    def _cells(self, region: psl.Region) -> list[str]:
        sizes = self._figures[region.key].cells if region.key in self._figures else ["empty", "", ""]
        return [region.structure.name, str(region.category or ""), *sizes]

    def _measure(self, outline: Outline) -> None:
        result = outline.last_result if outline.measurements else None
        if result and self._measured and _inputs(result) == _inputs(self._measured):
            return
        self._figures, self._measured = {}, result
        if not (result and result.regions):
            return
        findings = Findings(result)
        try:
            for lesion in findings.lesions:
                volume = "" if lesion.volume_ml is None else f"{lesion.volume_ml:.2f} mL"
                rows = wording.lesion_section(findings, lesion).rows
                lines = [f"{name}: {text}" for name, text in rows if name not in _READERS_ROWS]
                if lesion.volume_ml is None:
                    lines.append(_ONE_SLICE)
                cells = [f"{lesion.diameter_mm:.1f} mm", volume, lesion.zone or ""]
                self._figures[lesion.region.key] = _Figures(cells, "\n".join(lines), np.mean(lesion.axial.ends, axis=0))
        except psl.InputError as refusal:
            self.activity.say(str(refusal), "error")
        for region in filter(margins.is_margin, findings.others):
            centre_lps = np.mean((outline.measurements or {})["lines"]["width"], axis=0)
            self._figures[region.key] = _Figures(["", f"{volume_ml(region.mask):.1f} mL", ""], "", centre_lps)

    def _do(self, action: Callable[[Outline], object]) -> None:
        """Act on the result, after finishing any curve that is being drawn."""

        def act(outline: Outline) -> None:
            views.stop_placing()
            outline.follow_marks()
            action(outline)

        if outline := self._state.outline:
            self.activity.attempt(lambda: act(outline))

    def _add(self) -> None:
        def add(outline: Outline) -> None:
            self._selected = lesions.add(outline)
            self._place_curve(outline)

        self._do(add)

    def _add_margin(self) -> None:
        def add(outline: Outline) -> None:
            self._selected = lesions.add_margin(outline, self.margin_mm.value)

        self._do(add)

    def _draw(self) -> None:
        self._do(self._place_curve)

    def _place_curve(self, outline: Outline) -> None:
        views.align_adc(outline)
        views.place_in(outline.add_lesion_curve(self._selected))

    def _brush(self) -> None:
        self._do(lambda outline: editor.open_on(outline, self._selected, "Paint"))

    def _delete(self) -> None:
        segment = self._selected

        def delete(outline: Outline) -> None:
            region = outline.regions[segment]
            if region.is_empty or agreed(f"Delete {region.structure.name}? This cannot be undone.", "Delete"):
                lesions.remove(outline, segment)

        self._do(delete)

    def _set_category(self, index: int) -> None:
        self._do(lambda outline: lesions.describe(outline, self._selected, category=index or None))

    def _set_comment(self, text: str) -> None:
        self._do(lambda outline: lesions.describe(outline, self._selected, comment=text.strip()))

    def _pick(self, segment: str) -> None:
        self._selected = segment
        if (outline := self._state.outline) and segment in self._figures:
            views.jump_to_point(outline, self._figures[segment].centre_lps)
        self._state.changed()

    def _show_sectors(self, visible: bool) -> None:
        if outline := self._state.outline:
            self.activity.attempt(lambda: views.show_sectors(outline, visible))


def _inputs(result: psl.Result) -> list[object]:
    """All that the figures depend on. Images and maps count by identity, as a result never changes one."""
    regions = [(one.key, one.structure, one.category, id(one.mask)) for one in result.regions]
    return [id(result.gland), id(result.zones), id(result.adc), result.flags, regions]
