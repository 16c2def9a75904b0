"""The result: how far to trust it, where to look, and its measurements."""

from functools import partial
from typing import Any

import qt

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.structures import ZONE_NOTICE

from ..scene import views
from ..scene.outline import LINES, Outline
from .state import PanelState
from .widgets import button, check_box, form, label, line_edit, row, say, section, set_items, set_text

_MOST_SLICES = 4


def verdict(outline: Outline) -> tuple[str, str]:
    """The quality in words, and its tint."""
    record = outline.record
    lead = "Doubtful: this outline may be wrong" if record["doubtful"] else "Likely a good outline"
    lines = [f"{lead} (estimated Dice {record['estimated_dice']:.2f})."]
    lines += [f"• {text}" for text in (*(flag["message"] for flag in record["flags"]), *record["notes"])]
    if outline.edited:
        lines.append("This estimate is for the outline before your edits. The measurements include them.")
    return "\n".join(lines), "warning" if record["doubtful"] or record["flags"] or record["notes"] else "good"


def _title(outline: Outline) -> str:
    record = outline.record
    return f"{record['parameters']['method']}, {record['library']['name']} library{', edited' * outline.edited}"


class ResultSection:
    def __init__(self, state: PanelState) -> None:
        self._state, self._settings = state, state.settings
        self.activity = state.new_activity()
        self.chooser = qt.QComboBox()
        self.chooser.toolTip = "Each press of Segment adds a result. Delete those you do not need in the Data module."
        self.chooser.connect("activated(int)", self._choose)
        self._chooser_row = row(label("Result:", wrap=False), self.chooser, stretch=self.chooser)
        self.volume = label()
        self.volume.styleSheet = "QLabel { font-size: 15pt; font-weight: bold }"
        self.quality = label()
        self.quality.toolTip = "Dice is the overlap with the true gland, from 0 to 1. Here it is only an estimate."
        self.slices = [
            button("", "Go to this slice, counted from 1.", partial(self._jump_to_slice, n))
            for n in range(_MOST_SLICES)
        ]
        self._slices_row = row(label("Worth a look:", wrap=False), *self.slices)

        self.zones, self.ellipsoid, self.density = label(), label(), label()
        self.zones.toolTip = ZONE_NOTICE
        self.ellipsoid.toolTip = "Width × height × length × 0.52, as in PI-RADS."
        self.lines = {
            name: button("", f"Show the line that measures the {name}.", partial(self._jump_to_line, name))
            for name in LINES
        }
        self.show_lines = check_box("Show lines", "Show the three measurement lines in the views.", self._show_lines)
        self.psa = line_edit("optional", "Type this patient's serum PSA to get the PSA density.", self._type_psa)
        self.psa.maximumWidth = 80
        self._figures = form(
            ("Zones:", self.zones),
            ("Size:", row(*self.lines.values())),
            ("Ellipsoid:", row(self.ellipsoid, self.show_lines, stretch=self.ellipsoid)),
            ("PSA (ng/mL):", row(self.psa, self.density, stretch=self.density)),
        )
        self.transform_note = label(
            "The volume is under a transform. These are the sizes in the scan itself, without it."
        )
        self._density_of: tuple[object, str] = (None, "")
        self.widget = section(
            "Result",
            self._chooser_row,
            self.volume,
            self.quality,
            self._slices_row,
            self._figures,
            self.transform_note,
            self.activity.widget,
            collapsed=False,
        )

    def redraw(self) -> None:
        outline = self._state.outline
        self.widget.visible = bool(outline)
        if not outline:
            return
        every = self._state.logic.outlines(outline.volume)
        names = [f"Run {number}: {_title(one)}" for number, one in enumerate(every, 1)]
        set_items(self.chooser, names, every.index(outline))
        self._chooser_row.visible = len(every) > 1
        slices = outline.record["review_slices"]
        self._slices_row.visible = bool(slices)
        for place, jump in enumerate(self.slices):
            jump.visible = place < len(slices)
            jump.text = f"Slice {slices[place] + 1}" if place < len(slices) else ""
        self.transform_note.visible = bool(outline.volume.GetParentTransformNode())
        size = outline.measurements
        self._figures.visible = self.volume.visible = bool(size)
        if size:
            say(self.quality, *verdict(outline))
            self._show_size(outline, size)
        else:
            say(self.quality, "The Prostate segment is empty or deleted, so there is nothing to measure.", "error")

    def _show_size(self, outline: Outline, size: dict[str, Any]) -> None:
        self.volume.text = f"Prostate volume {size['volume_ml']:.1f} mL"
        self.zones.text = (
            "not available"
            if size["peripheral_ml"] is None
            else f"peripheral {size['peripheral_ml']:.1f} mL, transition {size['transition_ml']:.1f} mL"
        )
        for name, jump in self.lines.items():
            jump.text = f"{name.capitalize()} {size[f'{name}_mm']:.0f} mm"
        self.ellipsoid.text = f"{size['ellipsoid_ml']:.1f} mL"
        self.show_lines.checked = any(line.GetDisplayVisibility() for line in outline.lines.values())
        set_text(self.psa, self._settings.psa)
        key = (self._settings.psa, size["volume_ml"])
        if key != self._density_of[0]:
            self._density_of = (key, self._density(outline, self._settings.psa))
        self.density.text = self._density_of[1]

    def _density(self, outline: Outline, psa: str) -> str:
        try:
            return f"density {self._state.logic.measure(outline, psa).psa_density:.3f} ng/mL per mL" if psa else ""
        except InputError as refusal:
            return str(refusal)

    def _choose(self, index: int) -> None:
        outline = self._state.logic.outlines(self._settings.volume)[index]
        self._settings.choose(outline.volume, outline)
        views.show(outline.volume, outline)
        self._state.changed()

    def _type_psa(self, text: str) -> None:
        self._settings.set_psa(text)
        self._state.changed()

    def _show_lines(self, visible: bool) -> None:
        if outline := self._state.outline:
            views.show_lines(outline, visible)

    def _jump_to_line(self, name: str) -> None:
        if outline := self._state.outline:
            self.activity.attempt(lambda: views.jump_to_line(outline, name))

    def _jump_to_slice(self, place: int) -> None:
        if outline := self._state.outline:
            self.activity.attempt(lambda: views.jump_to_slice(outline, outline.record["review_slices"][place]))
