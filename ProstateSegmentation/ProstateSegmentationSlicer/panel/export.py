"""Writing the result, as it is now, to files."""

import re
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import qt

from ProstateSegmentationLib.errors import InputError

from .. import tasks
from ..background.exchange import Exported
from ..background.worker import Task
from ..scene import nodes
from ..scene.outline import Outline
from .state import PanelState
from .widgets import check_box, column, emphasise, form, line_edit, main_button, row, section, set_text


class Format(NamedTuple):
    """One check box."""

    text: str
    tip: str
    #: How the names of its files end, for each keyword of the library's `Outputs`.
    endings: dict[str, str | tuple[str, ...]]
    needs_dicom: bool = False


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
    "dicom_seg": Format("DICOM SEG", "A DICOM Segmentation of the source series.", {"dicom_seg": ".seg.dcm"}, True),
    "rtstruct": Format(
        "RTSTRUCT", "A DICOM RT Structure Set of the source series.", {"rtstruct": ".rtstruct.dcm"}, True
    ),
}
_AT_FIRST = ["reports", "gland"]
_IN_A_ROW = 4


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
        boxes = list(self.formats.values())
        rows = column(*(row(*boxes[first : first + _IN_A_ROW]) for first in range(0, len(boxes), _IN_A_ROW)))
        self.widget = section("Export", rows, form(("Case name:", self.case)), self.export, self.activity.widget)
        self.widget.connect("contentsCollapsed(bool)", state.changed)

    def redraw(self) -> None:
        outline = self._state.outline
        self.widget.visible = bool(outline)
        if not outline or self.widget.collapsed:
            return
        from_dicom = bool(nodes.dicom_files(outline.volume))
        for kind, box in self.formats.items():
            possible = from_dicom or not _FORMATS[kind].needs_dicom
            box.enabled, box.checked = possible, possible and kind in self._settings.get("formats", _AT_FIRST)
            box.toolTip = _FORMATS[kind].tip if possible else "Only for a volume that was loaded from DICOM."
        self.export.enabled = self._state.idle and bool(self._ticked())
        emphasise(self.export, outline.review == "approved")
        set_text(self.case, self._settings.case)

    def expand(self) -> None:
        self.widget.collapsed = False

    def _type_case(self, text: str) -> None:
        self._settings.set_case(text)

    def _ticked(self) -> list[str]:
        return [kind for kind, box in self.formats.items() if box.checked]

    def _tick(self, _checked: bool) -> None:
        self._state.set("formats", self._ticked())

    def _export(self) -> None:
        outline = self._state.outline
        folder = qt.QFileDialog.getExistingDirectory(self.widget, "Export to a folder")
        if not (outline and folder):
            return

        def exported(written: Exported) -> None:
            names = ", ".join(Path(file).name for file in written.files)
            lines = [f"Wrote {names} in {folder}.", *written.warnings]
            self.activity.say("\n".join(lines), "warning" if written.warnings else "good")

        self.activity.start(lambda: self._task(outline, Path(folder)), exported)

    def _task(self, outline: Outline, folder: Path) -> Task:
        outline.update()
        stem = _free_stem(folder, self._settings.case or outline.volume.GetName())
        has_zones = outline.measurements and outline.measurements["peripheral_ml"] is not None
        common = {"psa": self._settings.psa or None, "case": self._settings.case}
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
        return tasks.export(outline, *(common | files for files in outputs))


def _free_stem(folder: Path, name: str) -> str:
    """A name made safe, and numbered if any file in the folder begins with it."""
    try:
        taken = [path.name.casefold() for path in folder.iterdir()]
    except OSError as error:
        raise InputError(f"Cannot open {folder} ({error.strerror}); choose another folder.") from error
    safe = re.sub(r"\W+", "-", name).strip("-")[:80] or "scan"
    stems = (f"{safe}-prostate" + (f"-{number}" if number > 1 else "") for number in count(1))
    return next(stem for stem in stems if not any(file.startswith(stem.casefold()) for file in taken))
