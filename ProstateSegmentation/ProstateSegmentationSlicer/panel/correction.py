"""Correcting a result: by points, end slices and curves, each applied as it is made, or in Segment Editor."""

from collections.abc import Callable
from functools import partial
from typing import Any

import slicer

import ProstateSegmentationLib as psl

from ..scene import editor, level_set, nodes, study, views
from ..scene.outline import Outline
from ..scene.result_nodes import add_seed_curve
from .state import PanelState
from .widgets import Table, button, label, row, say, section


class CorrectionSection:
    def __init__(self, state: PanelState) -> None:
        self._state, self._settings = state, state.settings
        self.activity = state.new_activity()
        self.hint = label()
        self.points = button(
            "Click on the edge",
            "Click the gland's true edge in any view, and the outline goes there. Right-click to stop.",
            self._toggle_points,
        )
        self.points.checkable = True
        self.ends = {
            end: button(
                f"{end.capitalize()} is here",
                f"Make the axial slice on show the gland's {which}.",
                partial(self._end_here, end),
            )
            for end, which in (("apex", "lowest"), ("base", "highest"))
        }
        self.undo = button(
            "Undo",
            "Take back the last point, curve, end, line, level set or lesion curve. Brush edits and categories stay.",
            partial(self._do, self._undo),
        )
        self.redo = button("Redo", "Apply again what Undo took back.", partial(self._do, Outline.redo))
        self.draw = button(
            "Draw curve", "Click around the gland's edge in one slice of any view; right-click to finish.", self._draw
        )
        self.edit = button(
            "Segment Editor",
            "Paint or erase by hand, or add a segment. The measurements follow your edits.",
            partial(self._do, editor.open_on),
        )
        self.curves = Table(["Curve"], 64, self._choose_curves)
        self.curves.widget.toolTip = "The closed curves in the scene. The outline, and Segment, follow the ticked ones."
        self.widget = section(
            "Correct",
            self.hint,
            row(self.points, *self.ends.values()),
            row(self.undo, self.redo, self.draw, self.edit),
            self.curves.widget,
            self.activity.widget,
        )

    def redraw(self) -> None:
        outline, volume = self._state.outline, self._settings.volume
        taken = [curve for other in Outline.all() if other != outline for curve in other.curves]
        taken += [curve for other in Outline.all() for curve in other.lesion_curves]
        taken += map(level_set.seed_of, study.scans())
        curves = [curve for curve in nodes.nodes_of_class("vtkMRMLMarkupsClosedCurveNode") if curve not in taken]
        chosen = self._settings.curves
        listed = [curve for curve in curves if volume and (curve in chosen or curve.GetDisplayVisibility())]
        self.curves.fill({c.GetID(): [c.GetName()] for c in listed}, [c.GetID() for c in chosen])
        self.curves.widget.visible = bool(listed)
        self.points.checked = self._is_placing_points
        own = (other for other in Outline.all() if volume and volume.GetImageData() and other.volume is volume)
        refusal = next((f"{one.segmentation.GetName()}: {one.refusal}" for one in own if one.refusal), "")
        say(self.hint, refusal or self._hint(), "error" if refusal else "")
        if refusal and not outline:
            self.expand()
        for control in (self.points, *self.ends.values(), self.edit):
            control.enabled = bool(outline)
        # Segment has already been given its curves.
        self.draw.enabled = bool(volume) and (bool(outline) or self._state.idle)
        self.undo.enabled, self.redo.enabled = bool(outline and outline.can_undo), bool(outline and outline.can_redo)

    def expand(self) -> None:
        self.widget.collapsed = False

    def follow_marks(self) -> None:
        """Apply what the user has done in the views. This is called at each move of the mouse while placing."""
        outline = self._state.outline
        if not outline:
            return
        try:
            if not outline.follow_marks():
                return
            self.activity.clear()
        except psl.InputError as refusal:
            self.activity.say(str(refusal), "error")
        self._state.changed()

    @property
    def _is_placing_points(self) -> bool:
        outline = self._state.outline
        return bool(outline and outline.edge_points and nodes.being_placed() is outline.edge_points)

    def _hint(self) -> str:
        outline, curves = self._state.outline, self._settings.curves
        if nodes.being_placed() in curves:
            then = "" if outline else " Then press Segment."
            return f"Click about eight points around the gland in one slice, and right-click to finish.{then}"
        if not outline:
            return "To show where the gland is, draw a curve on its edge and press Segment."
        if self._is_placing_points:
            return "Click the true edge where the outline is wrong. Right-click to stop; you can then drag a point."
        if short := [curve.GetName() for curve in curves if curve.GetNumberOfDefinedControlPoints() in (1, 2)]:
            return f"{short[0]} has fewer than three points, so the outline does not follow it."
        scan, ends = outline.last_result.scan, outline.corrections.ends
        stated = [f"{end.capitalize()} on {psl.slice_name(scan, index)}." for end, index in ends.items()]
        return " ".join(stated) or "Scroll through the slices. Check both ends first, then the edge."

    def _do(self, action: Callable[[Outline], object]) -> None:
        """Act on the result, after any clicks that are still waiting."""
        if outline := self._state.outline:
            self.activity.attempt(lambda: (outline.follow_marks(), action(outline)))

    def _undo(self, outline: Outline) -> None:
        """A lesion's curve may lie on another slice, so its loss is said."""
        before = {region.key: region.curves for region in outline.last_result.regions}
        outline.undo()
        for region in outline.last_result.regions:
            if region.curves != before.get(region.key):
                self.activity.say(f"Undo changed the curves of {region.structure.name}. Redo restores them.", "warning")

    def _toggle_points(self) -> None:
        if self._is_placing_points:
            self._do(lambda _: views.stop_placing())
        else:
            self._do(lambda outline: views.place_in(outline.point_list()))

    def _end_here(self, end: str) -> None:
        def correct(outline: Outline) -> None:
            ends: dict[str, Any] = {f"{end}_slice": views.slice_on_show(outline)}
            outline.change(partial(psl.refine, **ends))

        self._do(correct)

    def _choose_curves(self, ids: list[str]) -> None:
        self._settings.choose_curves(filter(None, map(slicer.mrmlScene.GetNodeByID, ids)))
        self._state.marks_changed()
        self._state.changed()

    def _draw(self) -> None:
        if self._state.outline:
            self._do(lambda outline: views.place_in(outline.add_curve()))
        else:
            curve = add_seed_curve(self._settings.volume)
            self._settings.choose_curves([*self._settings.curves, curve])
            self.activity.attempt(lambda: views.place_in(curve))
