"""Writing the result, as it is now, to files."""

import re
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import qt
import slicer

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.export.formats import DICOM_FORMATS, FORMATS, PRESETS, paths_for

from .. import tasks
from ..background.jobs import Exported
from ..background.worker import Task
from ..scene import nodes, typed_psa, views
from ..scene.outline import Outline
from .state import PanelState
from .widgets import button, check_box, emphasise, form, grid, line_edit, row, section, set_text

_ONLY_DICOM = "Only for a volume that was loaded from DICOM."


class ExportSection:
    def __init__(self, state: PanelState) -> None:
        self._state, self._settings = state, state.settings
        self.activity = state.new_activity()
        self.presets = {key: button(one.label, "", partial(self._choose_preset, key)) for key, one in PRESETS.items()}
        for preset in self.presets.values():
            preset.checkable = True
        self.formats = {key: check_box(one.label, one.help, self._tick) for key, one in FORMATS.items()}
        self.case = line_edit(
            "optional", "A heading for the report, which otherwise names no patient.", self._type_case
        )
        self.show_patient = check_box(
            "Name the patient",
            "Print the patient's name and ID and the study's date, from the DICOM files, on this case's reports.",
            lambda _: None,
        )
        self.export = button(
            "Export to a folder…", "Write the outline as it is now. No existing file is replaced.", self._export
        )
        self.database = button(
            "Add to DICOM database",
            "Add the ticked DICOM objects to this study in Slicer's DICOM module, which can send them to a PACS.",
            self._add_to_database,
        )
        self.copy = button("Copy report as text", "Put the figures on the clipboard, for dictation.", self._copy)
        self.widget = section(
            "Export",
            row(*self.presets.values()),
            grid(list(self.formats.values()), 3),
            form(("Case name:", row(self.case, self.show_patient))),
            row(self.export, self.database),
            self.copy,
            self.activity.widget,
        )
        self.widget.connect("contentsCollapsed(bool)", state.changed)
        #: The volume for which naming the patient was asked.
        self._volume = None
        #: The approval under which the case on show was last exported.
        self._delivered: object = None

    def redraw(self) -> None:
        outline = self._state.outline
        self.widget.visible = bool(outline)
        if self._settings.volume is not self._volume:
            self._volume, self.show_patient.checked, self._delivered = self._settings.volume, False, None
        if outline and self._delivered and self._delivered != outline.last_result.approval:
            self._delivered = None
            self.activity.say("The case has changed since it was delivered. Approve and export it again.", "warning")
        if not outline or self.widget.collapsed:
            return
        from_dicom = bool(nodes.dicom_files(outline.volume))
        for key, box in self.formats.items():
            possible = from_dicom or key not in DICOM_FORMATS
            box.enabled, box.checked = possible, possible and key in self._settings.formats
            box.toolTip = FORMATS[key].help if possible else _ONLY_DICOM
        for key, preset in self.presets.items():
            possible_keys = {one for one in PRESETS[key].formats if self.formats[one].enabled}
            preset.enabled = bool(possible_keys)
            preset.checked = bool(possible_keys) and possible_keys == set(self._ticked())
            preset.toolTip = PRESETS[key].help if possible_keys else _ONLY_DICOM
        self.show_patient.enabled = from_dicom
        self.export.enabled = self._state.idle and bool(self._ticked())
        self.database.enabled = self._state.idle and bool(self._ticked_objects())
        self.copy.enabled = self._state.idle
        is_for_pacs = bool(self._ticked()) and self._ticked() == self._ticked_objects()
        emphasise(self.export, outline.review == "approved" and not is_for_pacs)
        emphasise(self.database, outline.review == "approved" and is_for_pacs)
        set_text(self.case, self._settings.case)

    def expand(self) -> None:
        self.widget.collapsed = False

    def _type_case(self, text: str) -> None:
        self._settings.set_case(text)

    def _ticked(self) -> list[str]:
        return [kind for kind, box in self.formats.items() if box.checked]

    def _tick(self, _checked: bool) -> None:
        # The DICOM objects stay chosen while a scan without DICOM is on show.
        greyed = [kind for kind in self._settings.formats if kind in self.formats and not self.formats[kind].enabled]
        self._settings.choose_formats(self._ticked() + greyed)

    def _choose_preset(self, key: str) -> None:
        self._settings.choose_formats(list(PRESETS[key].formats))
        self._state.changed()

    def _ticked_objects(self) -> list[str]:
        return [kind for kind in self._ticked() if kind in DICOM_FORMATS]

    @property
    def _headings(self) -> dict[str, Any]:
        return {"case": self._settings.case, "show_patient": self.show_patient.checked}

    def _copy(self) -> None:
        def copy(text: str) -> str:
            slicer.app.clipboard().setText(text)
            return "The report is on the clipboard."

        if outline := self._state.outline:
            # Until this report is there, a paste must not give the last patient's.
            slicer.app.clipboard().setText("")
            self.activity.start(lambda: tasks.report_text(_finished(outline), **self._headings), copy)

    def _add_to_database(self) -> None:
        outline, kinds, cleanup = self._state.outline, self._ticked_objects(), ExitStack()
        if not outline:
            return

        def added(written: Exported) -> None:
            names = ", ".join(FORMATS[kind].label for kind in kinds)
            self._say(f"Added to this study: {names}. To send them, right-click them in the DICOM module.", written)

        self.activity.start(
            lambda: tasks.add_to_database(_finished(outline), kinds, cleanup, **self._headings),
            added,
            ended=cleanup.close,
        )

    def _say(self, text: str, written: Exported) -> None:
        self._delivered = self._state.outline.last_result.approval if self._state.outline else None
        self.activity.say("\n".join([text, *written.warnings]), "warning" if written.warnings else "good")

    def _export(self) -> None:
        outline = self._state.outline
        folder = qt.QFileDialog.getExistingDirectory(self.widget, "Export to a folder")
        if not (outline and folder):
            return

        def exported(written: Exported) -> None:
            names = dict.fromkeys(
                Path(file).relative_to(tasks.absolute(folder) or "").parts[0] for file in written.files
            )
            self._say(f"Wrote {', '.join(names)} in {folder}.", written)

        self.activity.start(lambda: self._task(_finished(outline), Path(folder)), exported)

    def _task(self, outline: Outline, folder: Path) -> Task:
        outline.update()
        stem = _free_stem(folder, self._settings.case or outline.volume.GetName())
        paths = paths_for(self._ticked(), folder, stem, has_zones=outline.shown_result().zones is not None)
        return tasks.export(outline, self._headings | paths)


def _finished(outline: Outline) -> Outline:
    """A curve that is still being drawn counts as it stands. A mistyped PSA is refused."""
    views.stop_placing()
    typed_psa.ng_per_ml(outline.volume)
    return outline


def _free_stem(folder: Path, name: str) -> str:
    """A name made safe, and numbered if any file in the folder begins with it."""
    try:
        taken = [path.name.casefold() for path in folder.iterdir()]
    except OSError as error:
        raise InputError(f"Cannot open {folder} ({error.strerror}); choose another folder.") from error
    safe = re.sub(r"\W+", "-", name).strip("-")[:80] or "scan"
    stems = (f"{safe}-prostate" + (f"-{number}" if number > 1 else "") for number in count(1))
    return next(stem for stem in stems if not any(file.startswith(stem.casefold()) for file in taken))
