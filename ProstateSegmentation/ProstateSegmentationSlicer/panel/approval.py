"""Approving a result, and adding it to the user's own library."""

from collections.abc import Callable
from pathlib import Path

from ProstateSegmentationLib import DuplicateScanError, InputError
from ProstateSegmentationLib.atlas.library import PATIENT_IMAGE_NOTICE

from .. import tasks
from ..background.worker import Cancelled, Task
from ..scene import views
from ..scene.outline import Outline
from .state import PanelState
from .widgets import agreed, button, column, emphasise, line_edit, main_button, row, set_text

_ADD = "Add to my library"


class ApprovalSection:
    def __init__(self, state: PanelState, approved: Callable[[], None]) -> None:
        """``approved`` leads the user to the next step."""
        self._state, self._settings, self._approved = state, state.settings, approved
        self.activity = state.new_activity()
        self.reader = line_edit(
            "Reader's name", "Your name, for the report. It is remembered on this computer.", self._type_name
        )
        self.approve = main_button(
            "Approve", "Record that you have checked every slice. Any later edit withdraws it.", self._approve
        )
        self.widget = row(self.reader, self.approve)

    def redraw(self) -> None:
        outline = self._state.outline
        self.widget.visible = bool(outline)
        if not outline:
            return
        set_text(self.reader, self._settings.reader)
        approval = outline.last_result.approval if outline.review == "approved" else None
        # Another reader may approve what has been approved, and so may one who forgot to give their name.
        is_own = bool(approval) and " ".join(self._settings.reader.split()) in ("", approval and approval.reader)
        self.approve.text = "Approved" if is_own else "Approve"
        self.approve.enabled = bool(outline.measurements) and not is_own
        emphasise(self.approve, not approval)

    def _type_name(self, name: str) -> None:
        self._settings.set_reader(name)
        self._state.changed()

    def _approve(self) -> None:
        def approve(outline: Outline) -> None:
            views.stop_placing()
            outline.approve(self._settings.reader)
            self._approved()

        if outline := self._state.outline:
            self.activity.attempt(lambda: approve(outline))


class TeachingSection:
    def __init__(self, state: PanelState) -> None:
        self._state, self._settings = state, state.settings
        self.activity = state.new_activity()
        self.add = button(
            _ADD,
            "Keep this scan and its outline as an atlas, so that later scans from your scanner come out better.",
            self._add,
        )
        self.widget = column(self.add, self.activity.widget)

    def redraw(self) -> None:
        self.add.enabled = self._state.idle and bool(self._state.outline)

    def _add(self) -> None:
        outline, settings = self._state.outline, self._settings
        if not outline:
            return
        own = settings.own_library if Path(settings.own_library).is_file() else ""
        path = Path(settings.library or own or Path.home() / "ProstateSegmentation" / "my-library.atlas")
        where = f"your library, {path}" if path.exists() else f"a new library, {path}"
        check = "" if outline.review == "approved" else "Check every slice first, as later results learn from it.\n\n"
        if agreed(f"Add this scan and its outline to {where}?\n\n{check}{PATIENT_IMAGE_NOTICE}", _ADD):
            self._start_adding(outline, path, replace=False)

    def _start_adding(self, outline: Outline, path: Path, *, replace: bool) -> None:
        settings = self._settings

        def task() -> Task:
            try:
                path.parent.mkdir(exist_ok=True)
            except OSError as error:
                raise InputError(
                    f"Cannot create {path.parent} ({error.strerror}); choose a place under Atlases and fusion."
                ) from error
            return tasks.add_atlas(outline, path, replace=replace)

        def added(atlas: str) -> None:
            settings.choose_library(str(path))
            if chosen := settings.get("atlases"):
                settings.set("atlases", list(dict.fromkeys([*chosen, atlas])))
            self._show_gain(path, f"{'Replaced in' if replace else 'Added to'} {path.name} as {atlas}.")

        def failed(error: Exception) -> None:
            if not isinstance(error, DuplicateScanError) or replace:
                return
            self.activity.say(f"{path.name} keeps its earlier outline of this scan, {error.atlas_id}.")
            question = f"{path.name} already holds this scan, as {error.atlas_id}. Replace its outline with this one?"
            if agreed(question, _ADD):
                if chosen := settings.get("atlases"):
                    settings.set("atlases", [name for name in chosen if name != error.atlas_id] or None)
                self._start_adding(outline, path, replace=True)

        self.activity.start(task, added, failed)

    def _show_gain(self, path: Path, done: str) -> None:
        """The scan is in the library by now, and stays there if this is cancelled."""
        done += " The next Segment uses it."

        def failed(error: Exception) -> None:
            self.activity.say(done if isinstance(error, Cancelled) else f"{done} {error}", "good")

        task = Task("measure_gain", {"path": tasks.absolute(path)})
        self.activity.start(lambda: task, lambda gain: f"{done} {gain}".strip(), failed)
