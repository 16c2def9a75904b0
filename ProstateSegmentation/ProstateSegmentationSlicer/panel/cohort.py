"""Segmenting a whole folder, with the library and parameters chosen in the panel."""

from collections import Counter
from functools import partial
from typing import Any

import qt

from .. import tasks
from .state import PanelState
from .widgets import button, form, label, line_edit, row, section, set_text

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
        self._index = ""
        self.paths, self.browse, rows = {}, {}, []
        for name, (title, placeholder, tip) in _PATHS.items():
            self.paths[name] = line_edit(placeholder, tip, partial(state.set, f"cohort.{name}"))
            self.browse[name] = button("Browse…", tip, partial(self._browse, name))
            rows.append((title, row(self.paths[name], self.browse[name])))
        self.run = button("Segment the folder", "Cases that are already done are not done again.", self._run)
        self.open = button("Open the results", "Show every case in your web browser, doubtful ones first.", self._open)
        hint = label("The results go to files, and the scene is left as it is.")
        self.widget = section("Folder of scans", hint, form(*rows), row(self.run, self.open), self.activity.widget)

    def redraw(self) -> None:
        for name, edit in self.paths.items():
            set_text(edit, self._path(name))
        self.run.enabled = self._state.idle and bool(self._path("folder") and self._path("output"))
        self.open.enabled = bool(self._index)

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
        self._index = ""
        self.activity.start(
            lambda: tasks.segment_folder(options=self._settings.method_options(), **paths), self._summarise
        )

    def _summarise(self, reply: dict[str, Any]) -> str:
        self._index = reply["index"]
        counts = Counter(case["status"] for case in reply["rows"])
        done, doubtful = counts["ok"] + counts["doubtful"], counts["doubtful"]
        summary = f"Segmented {done} of {counts.total()} cases; {doubtful} doubtful."
        return "\n".join([summary, *reply["notes"]])

    def _open(self) -> None:
        qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(self._index))
