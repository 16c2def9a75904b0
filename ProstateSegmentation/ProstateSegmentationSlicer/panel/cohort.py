"""Segmenting a whole folder, with the library and parameters chosen in the panel, and opening it for review."""

import os
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import qt

from ProstateSegmentationLib.cohort.layout import INDEX

from .. import tasks
from .review import last_folder
from .state import PanelState
from .widgets import button, emphasise, form, label, line_edit, row, section, set_text

#: For each keyword of the library's `segment_folder`: its label, its placeholder and its tooltip.
_PATHS = {
    "folder": ("Scans:", "a folder", "Image files and DICOM studies, at any depth."),
    "output": ("Results:", "a folder", "Gets each case's files, a table and an index page."),
    "psa": ("PSA list:", "optional", "A CSV file of case names and PSA in ng/mL."),
    "references": ("True labels:", "optional", "A folder of labels, named as the scans, to score the results against."),
}


class CohortSection:
    def __init__(self, state: PanelState) -> None:
        self._state, self._settings = state, state.settings
        self.activity = state.new_activity()
        #: Called with the folder of results to review.
        self.open_review: Callable[[str], None] = lambda output: None
        self._has_run = False
        self.paths, self.browse, rows = {}, {}, []
        for name, (title, placeholder, tip) in _PATHS.items():
            self.paths[name] = line_edit(placeholder, tip, partial(state.set, f"cohort.{name}"))
            self.browse[name] = button("Browse…", tip, partial(self._browse, name))
            rows.append((title, row(self.paths[name], self.browse[name])))
        self.run = button("Segment the folder", "Cases that are already done are not done again.", self._run)
        self.review = button("Review…", "Check, correct and approve the results one by one.", self._review)
        self.open = button("Overview", "Show every case in your web browser, doubtful ones first.", self._open)
        hint = label("The results go to files, and the scene is left as it is.")
        self.widget = section(
            "Folder of scans", hint, form(*rows), row(self.run, self.review, self.open), self.activity.widget
        )

    def redraw(self) -> None:
        for name, edit in self.paths.items():
            set_text(edit, self._path(name))
        self.run.enabled = self._state.idle and bool(self._path("folder") and self._path("output"))
        self.review.text = "Review" if self._path("output") else "Review…"
        emphasise(self.review, self._has_run)
        self.open.enabled = bool(self._path("output"))

    def _path(self, name: str) -> str:
        return str(self._settings.get(f"cohort.{name}", "")).strip()

    def _browse(self, name: str) -> None:
        if name == "psa":
            path = qt.QFileDialog.getOpenFileName(self.widget, "PSA list", self._path(name), "Tables (*.csv *.txt)")
        else:
            path = qt.QFileDialog.getExistingDirectory(self.widget, "Choose a folder", self._path(name))
        if path:
            self._state.set(f"cohort.{name}", path)

    def _run(self) -> None:
        paths = {name: self._path(name) for name in _PATHS}
        self.activity.start(
            lambda: tasks.segment_folder(options=self._settings.method_options(), **paths), self._summarise
        )

    def _summarise(self, reply: dict[str, Any]) -> str:
        self._has_run = True
        # The scene, and the field with it, may have been cleared during the run.
        self._settings.set("cohort.output", str(Path(reply["index"]).parent))
        counts = Counter(case["status"] for case in reply["rows"])
        done, doubtful = counts["ok"] + counts["doubtful"], counts["doubtful"]
        summary = f"Segmented {done} of {counts.total()} cases; {doubtful} doubtful."
        return "\n".join([summary, *reply["notes"]])

    def _open(self) -> None:
        index = Path(self._path("output"), INDEX).absolute()
        if os.path.isfile(index):  # noqa: PTH113 (never raises)
            qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(index)))
        else:
            self.activity.say(f"{index.parent} has no overview yet; segment the folder first.", "error")

    def _review(self) -> None:
        def review(output: str) -> None:
            self.open_review(output)
            self._state.set("cohort.output", output)
            self._has_run, self.widget.collapsed = False, True

        output = self._path("output") or qt.QFileDialog.getExistingDirectory(self.widget, "Results", last_folder())
        if output:
            self.activity.attempt(partial(review, output))
