"""The bar at the top of the panel that steps through a batch folder, while one is open."""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any

import qt
import slicer

from ProstateSegmentationLib import InputError
from ProstateSegmentationLib.cohort.review import ScanChangedError, ScanNotFoundError

from ..review import NotSavedError, Review
from ..scene import views
from .approval import ApprovalSection
from .correction import CorrectionSection
from .scan import ScanSection
from .state import PanelState
from .widgets import (
    Widget,
    agreed,
    button,
    column,
    combo_box,
    emphasise,
    faint,
    label,
    main_button,
    row,
    say,
    set_items,
    timer,
)

#: The folder last reviewed on this computer, and the hash of its case last shown.
_FOLDER, _CASE = "ProstateSegmentation/ReviewFolder", "ProstateSegmentation/ReviewCase"
#: A case cannot be approved for this long after it appears, so that a double press approves none unseen.
_UNSEEN_MS = 500
_KEYS = "Keys: E edge, Shift+A apex, Shift+B base, U undo, Ctrl+Enter approve, Page Down next."


def last_folder() -> str:
    """The folder last reviewed, or ""."""
    return str(slicer.app.userSettings().value(_FOLDER) or "")


class ReviewSection:
    def __init__(
        self, state: PanelState, scan: ScanSection, correction: CorrectionSection, approval: ApprovalSection
    ) -> None:
        """A review gives keys to some of the other sections' buttons, and hides those that it has no use for."""
        self._state, self._settings = state, state.settings
        self._scan, self._approval = scan, approval
        self.review: Review | None = None
        self.activity = state.new_activity()
        self.cases = combo_box("The cases, doubtful ones first. Those that arrive are added at the end.", self._pick)
        self.cases.maxVisibleItems = 25
        self.previous = button("Previous", "Go back one case (Page Up).", partial(self._step, -1))
        self.next = button("Next", "Go on without approving (Page Down).", partial(self._step, 1))
        self.approve = main_button(
            "Approve and next", "Record that you have checked every slice, and go on (Ctrl+Enter).", self._approve
        )
        self.close = button("Close", "End the review. You can come back to it.", self._close)
        self.locate = button("Find the scans…", "Choose the folder that the scans are in now.", self._locate)
        self.locate.visible = False
        self.progress, self.warning = label(), label()
        #: The panel pins the first at its top and the last at its foot.
        self.widget = column(row(label("Case:", wrap=False), self.cases, self.close, stretch=self.cases), self.progress)
        self.notes = column(self.warning, self.activity.widget, self.locate, faint(label(_KEYS)))
        self.buttons = row(self.previous, self.approve, self.next, stretch=self.approve)
        controls = {
            "Ctrl+Return": self.approve,
            "Ctrl+Enter": self.approve,
            "PgDown": self.next,
            "PgUp": self.previous,
            "E": correction.points,
            "Shift+A": correction.ends["apex"],
            "Shift+B": correction.ends["base"],
            "U": correction.undo,
        }
        self._shortcuts = [self._shortcut(key, control) for key, control in controls.items()]
        self._unseen = timer(state.changed)
        self._titles: list[str] = []

    def open(self, output: str, scans: str | None = None) -> None:
        """Begin where the last review of this folder stopped, or else at its first case that is not approved."""
        if not self._leave(self._end):
            return
        review = self._state.logic.review(output, scans)
        self.review, review.changed = review, self._state.changed
        preferences = slicer.app.userSettings()
        stopped_at = preferences.value(_CASE) if last_folder() == str(review.output) else None
        preferences.setValue(_FOLDER, str(review.output))
        left = [name for name, case in review.rows.items() if case["review"] != "approved"]
        self._go(next((name for name in left if _hashed(name) == stopped_at), (left or list(review.rows))[0]))

    def end(self) -> None:
        """Save all that can be saved, as the panel is about to go."""
        self._unseen.stop()
        if self.review:
            self.review.changed = lambda: None
            self.review.end()

    def redraw(self) -> None:
        review = self.review = self.review if self.review and self.review.is_open else None
        self.widget.visible = self.notes.visible = self.buttons.visible = bool(review)
        if not review:
            self._hide_others(False)
            return
        warnings = self._save(review) + review.notes
        outline, names = self._state.outline, list(review.rows)
        is_on_show = bool(outline and review.outline and outline.volume is review.outline.volume)
        if review.outline and not is_on_show:
            warnings.append(f"The panel shows another volume; choose {review.name} above to go on.")
        elif is_on_show and outline != review.outline:
            warnings.append("This result replaces the case's once you correct or approve it.")
        say(self.warning, "\n".join(warnings), "warning")
        self._hide_others(is_on_show)
        titles = [_title(number, case) for number, case in enumerate(review.rows.values(), 1)]
        position = names.index(review.name)
        if titles != self._titles:
            set_items(self.cases, titles, position)
        self.cases.currentIndex, self._titles = position, titles
        self.previous.enabled, self.next.enabled = position > 0, position < len(names) - 1
        approved = sum(case["review"] == "approved" for case in review.rows.values())
        self.approve.text = "Approve and next" if review.next_to_approve() else "Approve"
        is_done = approved == len(names) and outline == review.outline
        self.approve.enabled = is_on_show and not (is_done or self._unseen.active)
        emphasise(self.approve, approved < len(names))
        emphasise(self.close, approved == len(names))
        lacking = len(review.without_result)
        failed = f" {lacking} more {'has' if lacking == 1 else 'have'} no result." if lacking else ""
        saved = "" if warnings else " Every change is saved."
        say(
            self.progress,
            f"{approved} of {len(names)} approved.{failed}{saved}",
            "good" if approved == len(names) else "",
        )

    def _hide_others(self, hidden: bool) -> None:
        self._approval.approve.visible = not hidden
        # An outline that is far off is best made again, from a curve.
        self._scan.segment.visible = not hidden or bool(self._settings.curves)

    def _shortcut(self, key: str, control: Widget) -> Any:
        """It works anywhere in Slicer's window, but only while this bar is on show."""
        shortcut = qt.QShortcut(self.widget)
        shortcut.setKey(qt.QKeySequence(key))
        shortcut.autoRepeat = False
        shortcut.connect("activated()", lambda: control.click())
        return shortcut

    def _save(self, review: Review) -> list[str]:
        """The panel is redrawn after each change, also from another module, so this puts every one on disk."""
        try:
            if outline := self._state.outline:
                review.choose(outline)
            review.keep(settle=False)
        except InputError as refusal:
            return [str(refusal)]
        return []

    def _leave(self, action: Callable[[], object]) -> bool:
        """Do something that takes the case out of the scene, unless that would lose what the user wants to keep."""
        views.stop_placing()
        try:
            action()
        except NotSavedError as refusal:
            if not agreed(f"{refusal}\n\nGo on without that change?", "Review"):
                return False
            if self.review:
                self.review.discard()
            action()
        return True

    def _go(self, name: str) -> None:
        def show(review: Review) -> None:
            try:
                outline = review.show(name)
            except (ScanNotFoundError, ScanChangedError):
                self.locate.visible = True
                raise
            slicer.app.userSettings().setValue(_CASE, _hashed(name))
            self._settings.choose(outline.volume, outline)
            views.show(outline.volume, outline)
            views.jump_to_gland(outline)
            self.approve.enabled = False
            self._unseen.start(_UNSEEN_MS)

        self.locate.visible = False
        if review := self.review:
            self.activity.attempt(lambda: self._leave(partial(show, review)))

    def _pick(self, index: int) -> None:
        if self.review:
            self._go(list(self.review.rows)[index])

    def _step(self, steps: int) -> None:
        names = list(self.review.rows) if self.review else []
        if self.review and 0 <= (index := names.index(self.review.name) + steps) < len(names):
            self._go(names[index])

    def _approve(self) -> None:
        def approve(review: Review) -> None:
            views.stop_placing()
            if outline := self._state.outline:
                outline.approve(self._settings.reader)
                review.choose(outline)
                review.keep()
            if following := review.next_to_approve():
                self._go(following)

        if review := self.review:
            self.activity.attempt(partial(approve, review))

    def _locate(self) -> None:
        scans = qt.QFileDialog.getExistingDirectory(self.widget, "The folder of the scans", "")
        if scans and (review := self.review):
            slicer.app.userSettings().setValue(_CASE, _hashed(review.name))
            self.activity.attempt(lambda: self.open(str(review.output), scans))

    def _close(self) -> None:
        self.activity.attempt(lambda: self._leave(self._end))

    def _end(self) -> None:
        if self.review:
            self.review.close()


def _title(number: int, case: dict[str, Any]) -> str:
    states = [state for state in (case["status"], case["review"]) if state in ("doubtful", "corrected", "approved")]
    return f"{number}. {case['case']}" + (f" ({', '.join(states)})" if states else "")


def _hashed(name: str) -> str:
    """A case's name may identify a patient, so it stays out of Slicer's settings."""
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:16]
