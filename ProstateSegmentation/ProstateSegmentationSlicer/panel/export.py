"""Writing the result, as edited, to files."""

import re
from itertools import count
from pathlib import Path
from typing import Any

import qt

from .. import tasks
from ..scene import nodes
from ..scene.outline import Outline
from .state import PanelState
from .widgets import button, check_box, row, section

#: For each keyword of the library's `Outputs`: its check box, its tooltip and the endings of its files.
_FORMATS = {
    "reports": ("Report", "A printable HTML page, and the same figures as JSON.", (".html", ".json")),
    "gland": (".seg.nrrd", "Slicer segmentations: one of the gland, and one of its zones.", (".seg.nrrd",)),
    "surface": ("STL", "The smooth surface of the gland.", (".stl",)),
    "dicom_seg": ("DICOM SEG", "A DICOM Segmentation of the source series.", (".seg.dcm",)),
    "rtstruct": ("RTSTRUCT", "A DICOM RT Structure Set of the source series.", (".rtstruct.dcm",)),
}
_ZONES = "-zones.seg.nrrd"
_DICOM = ("dicom_seg", "rtstruct")
_AT_FIRST = ["reports", "gland"]


class ExportSection:
    def __init__(self, state: PanelState) -> None:
        self._state, self._settings = state, state.settings
        self.activity = state.new_activity()
        self.formats = {kind: check_box(text, tip, self._tick) for kind, (text, tip, _) in _FORMATS.items()}
        self.export = button(
            "Export to a folder…", "Write the outline as it is now. No existing file is replaced.", self._export
        )
        boxes = list(self.formats.values())
        self.widget = section("Export", row(*boxes), self.export, self.activity.widget)
        self.widget.connect("contentsCollapsed(bool)", state.changed)

    def redraw(self) -> None:
        outline = self._state.outline
        self.widget.visible = bool(outline)
        if not outline or self.widget.collapsed:
            return
        from_dicom = bool(nodes.dicom_files(outline.volume))
        for kind, box in self.formats.items():
            possible = from_dicom or kind not in _DICOM
            box.enabled, box.checked = possible, possible and kind in self._settings.get("formats", _AT_FIRST)
            box.toolTip = _FORMATS[kind][1] if possible else "Only for a volume that was loaded from DICOM."
        self.export.enabled = self._state.idle and bool(self._ticked())

    def _ticked(self) -> list[str]:
        return [kind for kind, box in self.formats.items() if box.checked]

    def _tick(self, _checked: bool) -> None:
        self._state.set("formats", self._ticked())

    def _export(self) -> None:
        outline = self._state.outline
        folder = qt.QFileDialog.getExistingDirectory(self.widget, "Export to a folder")
        if not (outline and folder):
            return
        stem, kinds = _free_stem(Path(folder), outline), self._ticked()
        paths = {kind: [Path(folder, stem + ending) for ending in _FORMATS[kind][2]] for kind in kinds}
        if "gland" in paths and outline.measurements and outline.measurements["peripheral_ml"] is not None:
            paths["zones"] = [Path(folder, stem + _ZONES)]
        outputs: dict[str, Any] = {kind: files if kind == "reports" else files[0] for kind, files in paths.items()}
        names = ", ".join(path.name for files in paths.values() for path in files)
        psa = self._settings.psa or None
        self.activity.start(
            lambda: tasks.export(outline, psa=psa, **outputs),
            lambda _: f"Wrote {names} in {folder}.",
        )


def _free_stem(folder: Path, outline: Outline) -> str:
    """The volume's name, made safe, and numbered if the folder already holds files of that name."""
    name = re.sub(r"\W+", "-", outline.volume.GetName()).strip("-")[:80] or "scan"
    stems = (f"{name}-prostate" + (f"-{number}" if number > 1 else "") for number in count(1))
    endings = [_ZONES, *(ending for _, _, some in _FORMATS.values() for ending in some)]
    return next(stem for stem in stems if not any((folder / (stem + ending)).exists() for ending in endings))
