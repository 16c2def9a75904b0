"""Writing the result, as it is now, to files."""

import re
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import qt
import slicer

from ProstateSegmentationLib.errors import InputError

from .. import tasks
from ..background.exchange import Exported
from ..background.worker import Task
from ..scene import nodes, views
from ..scene.outline import Outline
from .state import PanelState
from .widgets import button, check_box, emphasise, form, line_edit, main_button, row, section, set_text


class Format(NamedTuple):
    """One check box."""

    text: str
    tip: str
    #: How the names of its files end, for each keyword of the library's `Outputs`.
    endings: dict[str, str | tuple[str, ...]]


def _dicom(keyword: str, text: str, tip: str) -> Format:
    return Format(text, tip, {keyword: tasks.DICOM_ENDINGS[keyword]})


#: By the name that the scene keeps.
_FORMATS = {
    "reports": Format(
        "Report", "A printable HTML page, and the same figures as JSON.", {"reports": (".html", ".json")}
    ),
    "gland": Format(
        ".seg.nrrd",
        "Slicer segmentations of the gland and of its zones, each with the segments that you added.",
        {"gland": ".seg.nrrd", "zones": "-zones.seg.nrrd"},
    ),
    "nifti": Format(
        "NIfTI",
        "Masks on the scan's grid: the gland, its zones, and each segment that you added.",
        {"gland": ".nii.gz", "zones": "-zones.nii.gz"},
    ),
    "surface": Format("STL", "Smooth surfaces of the gland and of each segment that you added.", {"surface": ".stl"}),
    "sectors": Format("Sectors", "The PI-RADS sector map, as a Slicer segmentation.", {"sectors": "-sectors.seg.nrrd"}),
    "dicom_seg": _dicom("dicom_seg", "DICOM SEG", "A DICOM Segmentation, for research archives and viewers."),
    "rtstruct": _dicom("rtstruct", "RTSTRUCT", "A structure set, for fusion biopsy and radiotherapy planning."),
    "dicom_sr": _dicom("dicom_sr", "DICOM SR", "The measurements as a structured report (TID 1500)."),
    "dicom_report": _dicom("dicom_report", "Report pages", "The report as DICOM images, which any PACS viewer shows."),
}


class ExportSection:
    def __init__(self, state: PanelState) -> None:
        self._state, self._settings = state, state.settings
        self.activity = state.new_activity()
        self.formats = {kind: check_box(one.text, one.tip, self._tick) for kind, one in _FORMATS.items()}
        self.case = line_edit(
            "optional", "A heading for the report, which otherwise names no patient.", self._type_case
        )
        self.export = main_button(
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
            row(*(box for kind, box in self.formats.items() if kind not in tasks.DICOM_ENDINGS)),
            row(*(self.formats[kind] for kind in tasks.DICOM_ENDINGS)),
            form(("Case name:", self.case)),
            self.export,
            row(self.database, self.copy),
            self.activity.widget,
        )
        self.widget.connect("contentsCollapsed(bool)", state.changed)

    def redraw(self) -> None:
        outline = self._state.outline
        self.widget.visible = bool(outline)
        if not outline or self.widget.collapsed:
            return
        from_dicom = bool(nodes.dicom_files(outline.volume))
        for kind, box in self.formats.items():
            possible = from_dicom or kind not in tasks.DICOM_ENDINGS
            box.enabled, box.checked = possible, possible and kind in self._settings.formats
            box.toolTip = _FORMATS[kind].tip if possible else "Only for a volume that was loaded from DICOM."
        self.export.enabled = self._state.idle and bool(self._ticked())
        self.database.enabled = self._state.idle and bool(self._ticked_objects())
        self.copy.enabled = self._state.idle
        emphasise(self.export, outline.review == "approved")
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

    def _ticked_objects(self) -> list[str]:
        return [kind for kind in self._ticked() if kind in tasks.DICOM_ENDINGS]

    @property
    def _headings(self) -> dict[str, Any]:
        return {"psa": self._settings.psa or None, "case": self._settings.case}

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
            names = ", ".join(_FORMATS[kind].text for kind in kinds)
            self._say(f"Added to this study: {names}. To send them, right-click them in the DICOM module.", written)

        self.activity.start(
            lambda: tasks.add_to_database(_finished(outline), kinds, cleanup, **self._headings),
            added,
            ended=cleanup.close,
        )

    def _say(self, text: str, written: Exported) -> None:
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
        has_zones = outline.measurements and outline.measurements["peripheral_ml"] is not None
        outputs: list[dict[str, Any]] = [{}]
        for kind in self._ticked():
            files = {
                keyword: folder / (stem + ending) if isinstance(ending, str) else [folder / (stem + e) for e in ending]
                for keyword, ending in _FORMATS[kind].endings.items()
                if has_zones or keyword != "zones"
            }
            # An `Outputs` writes the gland in one format.
            if files.keys() & outputs[0].keys():
                outputs.append(files)
            else:
                outputs[0] |= files
        return tasks.export(outline, *(self._headings | files for files in outputs))


def _finished(outline: Outline) -> Outline:
    """A curve that is still being drawn counts as it stands."""
    views.stop_placing()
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
