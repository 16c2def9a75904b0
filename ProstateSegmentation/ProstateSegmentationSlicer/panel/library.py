"""Choosing the atlas library and its atlases, and looking after a library of one's own."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import qt

from ProstateSegmentationLib import Result
from ProstateSegmentationLib.atlas.atlas import Atlas
from ProstateSegmentationLib.atlas.library import PATIENT_IMAGE_NOTICE, load_library
from ProstateSegmentationLib.atlas.pictures import picture
from ProstateSegmentationLib.errors import InputError

from ..background.worker import Task
from .fusion import FusionSection
from .state import PanelState
from .widgets import Table, agreed, button, check_box, combo_box, label, line_edit, row, say, section, set_items

_FILTER = "Atlas libraries (*.atlas)"
_ICON_PIXELS, _PICTURE_PIXELS = 40, 128
#: Each takes an atlas's voxels to be unpacked, so a large library gets its pictures over several redraws.
_PICTURES_AT_ONCE = 4


def _shares(result: Result) -> tuple[dict[str, float], str]:
    """Each atlas's share of a result, and the network's in words."""
    library = result.library or {}
    network, scan_count = library.get("network_share", 0), len(library.get("learned_from", ()))
    shares = {name: share * (1 - network) for name, share in result.contributions.items()}
    tuned = f", fine-tuned on {scan_count} of your scans," if scan_count else ""
    return shares, f"The network{tuned} gave {network:.0%} of the result shown." if network else ""


class LibrarySection:
    def __init__(self, state: PanelState, fusion: FusionSection) -> None:
        """The controls of ``fusion`` stand above the atlases."""
        self._state, self._settings, self._fusion = state, state.settings, fusion
        self.activity = state.new_activity()
        self._paths: list[str] = []
        self._version: object = None
        self._atlases: dict[str, Atlas] = {}
        self._pictures: dict[str, Any] = {}
        self._notice = ("", "")
        self._checks: dict[str, tuple[float, bool]] = {}

        self.chooser = combo_box("", lambda index: self._choose(self._paths[index]))
        self.open = button("Open…", "Use a library file.", self._open)
        self.new = button("New…", "Start a library of your own, as a copy of the built-in one.", self._new)
        self.notice = label()
        self.automatic = check_box(
            "Choose the best atlases automatically", "Untick an atlas below to leave it out.", self._automate
        )
        self.table = Table(["Atlas", "Volume", "Share", "Dice", "Note"], 180, self._tick)
        self.table.widget.toolTip = (
            "Share: the atlas's part in the result shown. Dice: what Validate found, with the other atlases."
        )
        self.table.widget.iconSize = qt.QSize(_ICON_PIXELS, _ICON_PIXELS)
        self.table.widget.connect("itemSelectionChanged()", self._highlight)
        self.network = label()
        self.picture = label()
        self.note = line_edit("A note, to tell it from others", "It is stored in the library.", lambda _: None)
        self.save_note = button("Save note", "Keep this note with the highlighted atlas.", self._save_note)
        self.details = row(self.picture, self.note, self.save_note, stretch=self.note)
        self.validate = button(
            "Validate", "Segment each atlas with the others, to find suspect labels.", self._validate
        )
        self.remove = button("Remove", "Delete the highlighted atlas from the library.", self._remove)
        self.templates = button(
            "Export templates…",
            "Write a library of averages that shows no patient. It takes ten scans or more.",
            self._export_templates,
        )
        self.widget = section(
            "Atlases and fusion",
            fusion.widget,
            row(label("Library:", wrap=False), self.chooser, self.open, self.new, stretch=self.chooser),
            self.notice,
            self.automatic,
            self.table.widget,
            self.network,
            self.details,
            row(self.validate, self.remove, self.templates),
            self.activity.widget,
        )
        self.widget.connect("contentsCollapsed(bool)", state.changed)

    def redraw(self) -> None:
        path, chosen, idle = self._settings.library, self._settings.get("atlases"), self._state.idle
        self._paths = list(dict.fromkeys(["", path, self._settings.own_library]))
        set_items(self.chooser, [Path(one).name or "Built-in" for one in self._paths], self._paths.index(path))
        self.chooser.toolTip = path
        self.widget.text = f"Atlases and fusion: {(Path(path).stem or 'built-in').replace('&', '&&')}"
        if self.widget.collapsed:
            return
        self._fusion.redraw()
        self._read(path)
        say(self.notice, *self._notice)
        shares, network = _shares(self._state.outline.last_result) if self._state.outline else ({}, "")
        say(self.network, network)
        rows = {name: self._cells(atlas, shares) for name, atlas in self._atlases.items()}
        self.table.fill(rows, list(rows) if chosen is None else chosen)
        self._draw_pictures()
        self.automatic.checked = chosen is None
        self.new.enabled = idle
        self.validate.enabled = idle and bool(rows)
        self.remove.enabled = self.templates.enabled = self.save_note.enabled = idle and bool(rows and path)

    def _cells(self, atlas: Atlas, shares: dict[str, float]) -> tuple[str, ...]:
        dice, suspect = self._checks.get(atlas.id, (None, False))
        check = "" if dice is None else f"{dice:.2f}{' suspect' if suspect else ''}"
        share = f"{shares[atlas.id]:.0%}" if atlas.id in shares else ""
        return atlas.id, f"{atlas.volume_ml:.0f} mL", share, check, atlas.note

    def _draw_pictures(self) -> None:
        tree, missing = self.table.widget, [pair for pair in enumerate(self._atlases) if pair[1] not in self._pictures]
        tree.blockSignals(True)
        for index, name in missing[:_PICTURES_AT_ONCE]:
            self._pictures[name] = qt.QPixmap()
            self._pictures[name].loadFromData(picture(self._atlases[name], _PICTURE_PIXELS))
            tree.topLevelItem(index).setIcon(0, qt.QIcon(self._pictures[name]))
        tree.blockSignals(False)
        tree.resizeColumnToContents(0)
        selected = self.table.selected
        self.details.visible = bool(selected)
        if selected and selected[0] in self._pictures:
            self.picture.setPixmap(self._pictures[selected[0]])
        if missing[_PICTURES_AT_ONCE:]:
            self._state.changed()

    def _highlight(self) -> None:
        for name in self.table.selected:
            self.note.text = self._atlases[name].note
        self._state.changed()

    def _save_note(self) -> None:
        for name in self.table.selected:
            arguments = {"path": self._settings.library, "atlas_id": name, "note": self.note.text}
            self.activity.start(partial(Task, "set_atlas_note", arguments, cancellable=False), lambda _: "Saved.")

    def _read(self, path: str) -> None:
        """List the library's atlases, unless its file is as it was."""
        version: object = path
        with suppress(OSError):
            version = path and (path, Path(path).stat().st_mtime_ns, Path(path).stat().st_size)
        if version == self._version:
            return
        self._version, self._checks, self._pictures = version, {}, {}
        try:
            library = load_library(path or None)
        except InputError as refusal:
            self._atlases, self._notice = {}, (str(refusal), "error")
        else:
            # The user's own scans come first, the newest on top.
            own = [atlas for atlas in reversed(library.atlases) if not atlas.is_template]
            self._atlases = {atlas.id: atlas for atlas in (*own, *library.atlases)}
            self._notice = (PATIENT_IMAGE_NOTICE if own else "", "warning")

    def _choose(self, path: str) -> None:
        self.activity.attempt(lambda: self._settings.choose_library(path))

    def _automate(self, automatic: bool) -> None:
        self._state.set("atlases", None if automatic else list(self._atlases))

    def _tick(self, ids: list[str]) -> None:
        self._state.set("atlases", ids)

    def _ask_for_new_file(self, title: str, name: str) -> str:
        path = qt.QFileDialog.getSaveFileName(self.widget, title, str(Path.home() / name), _FILTER)
        return path if not path or path.lower().endswith(".atlas") else f"{path}.atlas"

    def _open(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(self.widget, "Open a library", self._settings.library, _FILTER):
            self._choose(path)

    def _new(self) -> None:
        def made(_: None) -> str:
            self._settings.choose_library(path)
            return "Created. Correct a result, then press Add to my library."

        if path := self._ask_for_new_file("New library", "my-library.atlas"):
            self.activity.start(lambda: Task("new_library", {"path": path}, cancellable=False), made)

    def _validate(self) -> None:
        version = self._version

        def validated(checks: dict[str, tuple[float, bool]]) -> str:
            self._checks = checks if version == self._version else {}
            if suspects := [name for name, (_, suspect) in checks.items() if suspect]:
                raise InputError(f"Suspect labels: {', '.join(suspects)}; remove them, or correct and add them again.")
            return "No label is suspect."

        self.activity.start(lambda: Task("validate_library", {"path": self._settings.library or None}), validated)

    def _remove(self) -> None:
        ids, path = self.table.selected, self._settings.library
        question = f"Delete {', '.join(ids)} from {Path(path).name}? This cannot be undone."

        def removed(_: None) -> str:
            if chosen := self._settings.get("atlases"):
                self._settings.set("atlases", [name for name in chosen if name not in ids] or None)
            return f"Removed {', '.join(ids)}."

        if not ids:
            self.activity.say("Click an atlas in the list first.")
        elif agreed(question, "Remove an atlas"):
            self.activity.start(lambda: Task("remove_atlases", {"path": path, "ids": ids}, cancellable=False), removed)

    def _export_templates(self) -> None:
        if output := self._ask_for_new_file("Export templates", "templates.atlas"):
            task = Task("export_templates", {"path": self._settings.library, "output": output})
            self.activity.start(lambda: task, lambda _: f"Wrote {output}, which holds averages and no single scan.")
