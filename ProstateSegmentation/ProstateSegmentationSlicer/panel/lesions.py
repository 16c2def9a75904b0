"""Lesions: drawing them, their figures and categories, and the ADC and sector maps that they are read against."""

from collections.abc import Callable
from functools import partial

import numpy as np
import qt

from ProstateSegmentationLib.errors import InputError

from ..scene import adc, editor, lesions, nodes, segments, study, views
from ..scene.nodes import Node
from ..scene.outline import Outline
from .state import PanelState
from .widgets import Table, agreed, button, check_box, column, label, row, say, section, set_items

_CATEGORIES = ["No category", *(f"PI-RADS {category}" for category in range(1, 6))]
_DRAWING = "Click around the lesion in one slice, on the T2 or the ADC, and right-click to finish."
_ONE_SLICE = "It is outlined on one slice. For its volume, add a curve in the sagittal view, or on its end slices."


class LesionSection:
    def __init__(self, state: PanelState) -> None:
        self._state = state
        self.activity = state.new_activity()
        self.add = button("Add lesion", "Outline a lesion that you have found. The module finds none.", self._add)
        self.margin = button(
            "Add margin",
            "Grow a copy of the gland in Segment Editor. The gland's own volume stays as it is.",
            partial(self._do, editor.start_margin),
        )
        self.show_adc = check_box("Show ADC", "Show the ADC map over the T2 in the axial view.", self._show_adc)
        self.show_sectors = check_box(
            "Show sectors",
            "Show the PI-RADS sectors. Slicer's Data Probe names the one under the mouse. Only the border between "
            "the zones follows the scan; the others are geometric.",
            self._show_sectors,
        )
        self.table = Table(["Lesion", "PI-RADS", "Diameter", "Volume", "Zone"], 80, picked=self._pick)
        self.category = qt.QComboBox()
        self.category.toolTip = "Your own assessment. The module suggests none."
        self.category.connect("activated(int)", self._set_category)
        self.draw = button("Add curve", "Outline this lesion in a further slice or view.", self._draw)
        self.brush = button("Brush", "Paint or erase this lesion in Segment Editor.", self._brush)
        self.delete = button("Delete", "Delete this lesion and its curves.", self._delete)
        self.hint, self.details, self.adc_doubt = label(), label(), label()
        self.adc = qt.QComboBox()
        self.adc.toolTip = "The map on which the lesions' mean ADC is measured."
        self.adc.connect("activated(int)", self._choose_adc)
        self._maps: list[Node] = []
        self._lesion_controls = column(
            self.table.widget, row(self.category, self.draw, self.brush, self.delete), self.details
        )
        self._adc_row = row(label("ADC map:", wrap=False), self.adc, stretch=self.adc)
        #: The ID of the selected lesion's segment.
        self._selected = ""
        #: For each lesion that is not empty, by its segment's ID: its cells, its figures in words, and a point in it.
        self._figures: dict[str, tuple[list[str], str, np.ndarray]] = {}
        self._adc_name = ""
        #: What those were last worked out from.
        self._shown: object = None
        self.widget = section(
            "Lesions",
            row(self.add, self.margin, self.show_adc, self.show_sectors),
            self.hint,
            self._lesion_controls,
            self._adc_row,
            self.adc_doubt,
            self.activity.widget,
        )
        self.widget.connect("contentsCollapsed(bool)", state.changed)

    def redraw(self) -> None:
        outline = self._state.outline
        self.widget.visible = bool(outline)
        if not outline:
            return
        ids = lesions.ids(outline)
        self.widget.text = f"Lesions ({len(ids)})" if ids else "Lesions"
        if self.widget.collapsed:
            return
        self._measure(outline, ids)
        self._selected = self._selected if self._selected in ids else ids[-1] if ids else ""
        names = segments.added_structures(outline.segmentation)
        categories = {one: segments.category(outline.segmentation, one) for one in ids}
        sizes = {one: self._figures[one][0] if one in self._figures else ["empty", "", ""] for one in ids}
        self.table.fill({one: [names[one].name, str(categories[one] or ""), *sizes[one]] for one in ids})
        self.table.select(self._selected)
        set_items(self.category, _CATEGORIES, categories.get(self._selected) or 0)
        say(self.details, self._figures[self._selected][1] if self._selected in self._figures else "")
        say(self.hint, _DRAWING if nodes.being_placed() in outline.lesion_curves else "")
        self._lesion_controls.visible = bool(ids)

        volume, chosen = outline.volume, adc.chosen(outline.volume)
        # A map that was loaded for another volume has no DICOM files to show that it is another patient's.
        loaded = [node for node in study.scans() if nodes.kept(node, "adc")]
        unfit = (volume, *loaded, outline.likelihood, *study.companions(volume).values())
        self._maps = [None, *(node for node in study.scans() if node not in unfit or node is chosen)]
        own = self._adc_name if self._adc_name and not chosen else "The study's own"
        set_items(self.adc, [own, *(node.GetName() for node in self._maps[1:])], self._maps.index(chosen))
        self._adc_row.visible = bool(ids or self._maps[1:])
        self.show_adc.checked, self.show_sectors.checked = views.shows_adc(volume), views.shows_sectors(outline)

    def follow_curves(self) -> None:
        """Apply what the user has done to the lesions' curves."""
        try:
            if (outline := self._state.outline) and outline.follow_lesion_curves():
                self.activity.clear()
                self._state.changed()
        except InputError as refusal:
            self.activity.say(str(refusal), "error")

    def _measure(self, outline: Outline, ids: list[str]) -> None:
        from ProstateSegmentationLib.export.findings import Findings
        from ProstateSegmentationLib.export.report import wording

        if self._shown == self._inputs(outline, ids):
            return
        self._figures, self._adc_name, self._shown = {}, "", None
        say(self.adc_doubt, "")
        if ids and outline.measurements:
            try:
                result = outline.shown_result(with_added=True)
                findings = Findings(result, adc=adc.read(outline.volume))
            except InputError as refusal:
                self.activity.say(str(refusal), "error")
                return
            regions = zip(segments.added_structures(outline.segmentation), result.regions, strict=True)
            outlined = [one for one, region in regions if one in ids and not region.is_empty]
            for one, lesion, words in zip(outlined, findings.lesions, wording.lesions(findings), strict=True):
                cells = [f"{lesion.diameter_mm:.1f} mm", f"{lesion.volume_ml:.2f} mL", lesion.zone or ""]
                lines = [f"{name}: {text}" for name, text in words.rows if name != "PI-RADS category"]
                flat = [_ONE_SLICE] * (len(lesions.curves(outline, one)) == 1 and lesions.is_as_drawn(outline, one))
                self._figures[one] = cells, "\n".join(lines + flat), np.mean(lesion.axial.ends, axis=0)
            self._adc_name = findings.adc.name
            say(self.adc_doubt, "\n".join(flag.message for flag in findings.adc_doubts), "warning")
        self._shown = self._inputs(outline, ids)

    @staticmethod
    def _inputs(outline: Outline, ids: list[str]) -> object:
        return outline.segmentation, outline.revision, ids, study.scans(), adc.state(outline.volume)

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
            views.place_in(lesions.add_curve(outline, self._selected))

        self._do(add)

    def _draw(self) -> None:
        self._do(lambda outline: views.place_in(lesions.add_curve(outline, self._selected)))

    def _brush(self) -> None:
        self._do(lambda outline: editor.open_on(outline, self._selected, "Paint"))

    def _delete(self) -> None:
        segment = self._selected

        def delete(outline: Outline) -> None:
            name = segments.added_structures(outline.segmentation)[segment].name
            is_empty = not segments.read_segment(outline.segmentation, outline.volume, segment).any()
            if is_empty or agreed(f"Delete {name}? This cannot be undone.", "Delete"):
                lesions.remove(outline, segment)
                outline.update()

        self._do(delete)

    def _set_category(self, index: int) -> None:
        if outline := self._state.outline:
            lesions.set_category(outline, self._selected, index or None)
            self.activity.attempt(outline.update)

    def _pick(self, segment: str) -> None:
        self._selected = segment
        if (outline := self._state.outline) and segment in self._figures:
            views.jump_to_point(outline, self._figures[segment][2])
        self._state.changed()

    def _choose_adc(self, index: int) -> None:
        if outline := self._state.outline:
            shown = views.shows_adc(outline.volume)
            views.show_adc(outline.volume, False)
            adc.choose(outline.volume, self._maps[index])
            self._show_adc(shown)

    def _show_adc(self, visible: bool) -> None:
        def show(volume: Node) -> None:
            if visible and (found := adc.read(volume)).image is None and not adc.chosen(volume):
                raise InputError(f"{found.note} Load the map into Slicer, and choose it as the ADC map.")
            views.show_adc(volume, visible)

        if outline := self._state.outline:
            self.activity.attempt(lambda: show(outline.volume))

    def _show_sectors(self, visible: bool) -> None:
        if outline := self._state.outline:
            self.activity.attempt(lambda: views.show_sectors(outline, visible))
