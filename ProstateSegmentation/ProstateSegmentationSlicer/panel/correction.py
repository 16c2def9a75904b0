"""Correcting a result, by seed curves or in Segment Editor, and teaching the library with it."""

from pathlib import Path

import qt
import slicer

from ProstateSegmentationLib.errors import InputError

from .. import tasks
from ..background.worker import Task
from ..scene import nodes, seeds, views
from .state import PanelState
from .widgets import Table, button, label, row, section


class CorrectionSection:
    def __init__(self, state: PanelState) -> None:
        self._state, self._settings = state, state.settings
        self.activity = state.new_activity()
        self.hint = label()
        self.draw = button(
            "Draw curve", "Click around the gland's edge in one slice of any view; right-click to finish.", self._draw
        )
        self.refine = button(
            "Refine", "Move the outline to the ticked curves, in this slice and those nearby.", self._refine
        )
        self.undo = button("Undo Refine", "Swap the outline with the one from before the last Refine.", self._undo)
        self.curves = Table(["Curve"], 64, self._choose_curves)
        self.curves.widget.toolTip = "The closed curves in the scene. Refine and Segment use the ticked ones."
        self.edit = button(
            "Edit in Segment Editor", "Paint or erase by hand. The measurements follow your edits.", self._edit
        )
        self.add = button(
            "Add to my library",
            "Keep this scan and its outline as an atlas, so that later scans from your scanner come out better.",
            self._add,
        )
        self.widget = section(
            "Correct",
            self.hint,
            row(self.draw, self.refine, self.undo),
            self.curves.widget,
            row(self.edit, self.add),
            self.activity.widget,
        )

    def redraw(self) -> None:
        outline, idle = self._state.outline, self._state.idle
        curves = nodes.nodes_of_class("vtkMRMLMarkupsClosedCurveNode") if self._settings.volume else []
        self.curves.fill({c.GetID(): [c.GetName()] for c in curves}, [c.GetID() for c in self._settings.curves])
        self.curves.widget.visible = bool(curves)
        self.hint.text = (
            "Where the outline is wrong, draw a curve on the gland's true edge and press Refine."
            if outline
            else "To show where the gland is, draw a curve on its edge and press Segment."
        )
        # Slicer sends the user's clicks to the newest markup, which would be a line of the result that is on its way.
        self.draw.enabled = bool(self._settings.volume) and idle
        self.edit.enabled = bool(outline)
        self.add.enabled = bool(outline) and idle
        self.refine.enabled = bool(outline and self._settings.drawn_curves) and idle
        self.undo.enabled = bool(outline and outline.restorable) and idle
        self.undo.text = "Redo Refine" if outline and outline.restored else "Undo Refine"

    def expand(self) -> None:
        self.widget.collapsed = False

    def _choose_curves(self, ids: list[str]) -> None:
        self._settings.choose_curves(filter(None, map(slicer.mrmlScene.GetNodeByID, ids)))
        self._state.changed()

    def _draw(self) -> None:
        self._settings.choose_curves([*self._settings.curves, views.start_curve(self._settings.volume)])
        then = "Refine" if self._state.outline else "Segment"
        self.activity.say(f"Click about eight points around the gland in one slice, right-click, then press {then}.")
        self._state.changed()

    def _refine(self) -> None:
        views.stop_placing()
        outline, settings = self._state.outline, self._settings
        if not outline:
            return
        names: list[str] = []

        def task() -> Task:
            outdated = seeds.outdated(outline, settings.drawn_curves)
            names.extend(curve.GetName() for curve in outdated)
            settings.choose_curves([curve for curve in settings.curves if curve not in outdated])
            return tasks.refine(outline, settings.drawn_curves)

        def refined(_: object) -> str:
            return f"Unticked {', '.join(names)}, so that your later changes stand." if names else ""

        self.activity.start(task, refined)

    def _undo(self) -> None:
        if outline := self._state.outline:
            self.activity.attempt(outline.restore)

    def _edit(self) -> None:
        if outline := self._state.outline:
            views.open_in_segment_editor(outline)

    def _add(self) -> None:
        from ProstateSegmentationLib.atlas.library import PATIENT_IMAGE_NOTICE

        outline, settings = self._state.outline, self._settings
        own = settings.own_library if Path(settings.own_library).is_file() else ""
        path = Path(settings.library or own or Path.home() / "ProstateSegmentation" / "my-library.atlas")
        where = f"your library, {path}" if path.exists() else f"a new library, {path}"
        question = (
            f"Add this scan and its outline to {where}?\n\n"
            f"Check every slice first, as later results learn from it.\n\n{PATIENT_IMAGE_NOTICE}"
        )
        if not (
            outline and slicer.util.confirmOkCancelDisplay(question, "Add to my library", textFormat=qt.Qt.PlainText)
        ):
            return

        def task() -> Task:
            try:
                path.parent.mkdir(exist_ok=True)
            except OSError as error:
                raise InputError(
                    f"Cannot create {path.parent} ({error.strerror}); choose a place under Atlas library."
                ) from error
            return tasks.add_atlas(outline, path)

        def added(atlas: str) -> str:
            settings.choose_library(str(path))
            if chosen := settings.get("atlases"):
                settings.set("atlases", [*chosen, atlas])
            return f"Added to {path.name} as {atlas}. The next Segment uses it."

        self.activity.start(task, added)
