"""Following a patient from one scan to the next: choosing the prior, what changed, and the reader's choices."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.comparison.change import Change
from ProstateSegmentationLib.comparison.prior import figures_digest
from ProstateSegmentationLib.export.report.follow_up import summary_rows
from ProstateSegmentationLib.result.prior import Prior

from .. import tasks
from ..background.worker import Task
from ..scene import framing, priors, views, visits
from ..scene.outline import Outline
from ..scene.priors import Candidate
from .state import PanelState
from .widgets import (
    Table,
    agreed,
    button,
    check_box,
    column,
    combo_box,
    form,
    label,
    row,
    say,
    section,
    set_items,
    timer,
)

_NONE_FOUND = (
    "No earlier outline was found. Load the earlier scan and give it a result, or import its study with a SEG or an "
    "RTSTRUCT into the DICOM database."
)
_OUTDATED = "The prior has been edited since these figures were made. Press Compare only to bring them up to date."
_PRECISE = ["No score", *(f"PRECISE {score}" for score in range(1, 6))]
_UNPAIRED = "None of today's"
#: Slicer resizes the views of a new layout over several turns of the event loop.
_LAYOUT_MS = 100
#: The earlier image shows only the gland's surroundings, so the two views are zoomed closer than usual.
_SIDE_BY_SIDE_ZOOM = 0.7


def _is_outdated(prior: Prior) -> bool:
    """Whether the scene has results of the prior's scan, and none has the figures that were compared."""
    results = []
    for outline in Outline.all():
        with suppress(psl.InputError):
            results.append(outline.last_result)
    digests = [figures_digest(result) for result in results if result.scan.digest == prior.scan_digest]
    return bool(digests) and prior.figures_digest not in digests


class FollowUpSection:
    def __init__(self, state: PanelState, show_new: Callable[[Outline, Outline | None], str]) -> None:
        """``show_new`` puts a new result on show in the place of an earlier one, and returns a message."""
        self._state, self._settings, self._show_new = state, state.settings, show_new
        self.activity = state.new_activity()
        self.hint, self.change = label(), label()
        self.priors = combo_box("The patient's earlier outlines, in the scene and in the DICOM database.")
        self.segment = button(
            "Segment with it",
            "Make a new result, which takes the prior's outline where the scans match.",
            self._segment,
        )
        self.compare = button("Compare only", "Say what changed, and leave today's outline as it is.", self._compare)
        self._choosing = column(form(("Prior:", self.priors)), row(self.segment, self.compare))

        self.side_by_side = check_box("Side by side", "Show both visits in linked axial views.", self._show_visits)
        self.guides = check_box(
            "Earlier lesions", "Show where the prior's lesions lie on this scan.", self._show_guides
        )
        self.remove = button("Remove", "Stop comparing with the prior.", partial(self._edit, psl.with_prior, None))
        self.table = Table(["Earlier lesion", "Then", "Today"], 64, picked=self._pick)
        self.pairing = combo_box("Which of today's lesions this earlier one is.", self._pair)
        self.take_over = button(
            "Take over", "Make this earlier lesion one of today's, to be corrected and graded.", self._take_over
        )
        self._lesion_controls = column(self.table.widget, row(self.pairing, self.take_over, stretch=self.pairing))
        self.precise = combo_box("Your own assessment of the change. The module suggests none.", self._score)
        self._comparing = column(
            self.change, row(self.side_by_side, self.guides, self.remove), self._lesion_controls, self.precise
        )
        self.widget = section("Follow-up", self.hint, self._choosing, self._comparing, self.activity.widget)
        self.widget.connect("contentsCollapsed(bool)", self._fold)

        self._candidates: list[Candidate] = []
        #: The volume and the results for which they were listed.
        self._listed: object = None
        self._change: Change | None = None
        #: The result and its revision that `_change` is of, and the result whose guides were last drawn.
        self._compared: object = None
        self._guided: object = None
        self._selected = ""
        self._visits: visits.LinkedVisits | None = None
        self.timer = timer(self._frame)

    def redraw(self) -> None:
        outline, volume = self._state.outline, self._settings.volume
        prior = outline.last_result.prior if outline else None
        if self._visits and not (prior and self._visits.outline == outline and self._visits.is_on_show):
            self.end()
        guided = outline and outline.segmentation, prior and prior.to_today
        if outline and guided != self._guided:
            self.end()
            visits.show_guides(outline, prior)
            self.widget.collapsed &= not prior
        self._guided = guided
        self.widget.visible = bool(volume)
        if not (volume and volume.GetImageData()) or self.widget.collapsed:
            return
        self._list_candidates()
        self._choosing.visible = bool(self._candidates)
        self.segment.enabled = self._state.idle
        self.compare.enabled = self._state.idle and bool(outline)
        if prior and _is_outdated(prior):
            say(self.hint, _OUTDATED, "warning")
        else:
            say(self.hint, "" if self._candidates or prior else _NONE_FOUND)
        self._comparing.visible = bool(prior and outline and outline.measurements)
        if prior and outline and outline.measurements:
            self._show_change(outline)

    def end(self) -> None:
        """Go back from the two visits to the layout from before."""
        linked, self._visits = self._visits, None
        if linked:
            linked.end()
            self.timer.start(_LAYOUT_MS)

    def _frame(self) -> None:
        """The axial view has another shape now."""
        outline = self._state.outline
        if outline and outline in Outline.all() and (sizes := outline.measurements):
            framing.zoom_slice_views(sizes["width_mm"] * (_SIDE_BY_SIDE_ZOOM if self._visits else 1))
        if self._visits:
            self._visits.link()

    def _fold(self, _collapsed: bool) -> None:
        # The DICOM database may have gained a study.
        self._listed = None
        self._state.changed()

    def _list_candidates(self) -> None:
        volume = self._settings.volume
        others = [outline.segmentation for outline in Outline.all() if outline.volume is not volume]
        listed = volume, volume.GetAttribute("DICOM.instanceUIDs"), others
        if self._listed != listed:
            self._listed, self._candidates = listed, []
            try:
                self._candidates = [*priors.in_scene(volume), *priors.in_database(volume)]
            except psl.InputError as refusal:
                self.activity.say(str(refusal), "error")
            set_items(self.priors, [candidate.title for candidate in self._candidates], 0)

    def _show_change(self, outline: Outline) -> None:
        if self._compared != (outline.segmentation, outline.revision):
            self._compared, self._change = (outline.segmentation, outline.revision), psl.compare(outline.shown_result())
        change = self._change
        assert change, "the result has a prior"
        say(self.change, "\n".join(f"{name}: {text}" for name, text in summary_rows(change) if "PRECISE" not in name))
        self.side_by_side.checked, self.guides.checked = bool(self._visits), visits.shows_guides(outline)
        self.guides.enabled = self._lesion_controls.visible = bool(change.pairs)
        set_items(self.precise, _PRECISE, change.prior.precise or 0)
        pairs = {earlier.name: (earlier, today) for earlier, today in change.pairs}
        self.table.fill(
            {
                name: [name, f"{earlier.diameter_mm:.1f} mm", f"{today.diameter_mm:.1f} mm" if today else "not marked"]
                for name, (earlier, today) in pairs.items()
            }
        )
        if pairs:
            self._selected = self._selected if self._selected in pairs else next(iter(pairs))
            self.table.select(self._selected)
            today, lesions = pairs[self._selected][1], outline.shown_result().lesions
            keys = [None, *(lesion.key for lesion in lesions)]
            names = [_UNPAIRED, *(f"Today's {lesion.structure.name}" for lesion in lesions)]
            set_items(self.pairing, names, keys.index(today.region.key if today else None))
            self.take_over.enabled = today is None

    def _start(self, task: Callable[[bool], Task], done: Callable[[Outline], str], same_patient: bool = False) -> None:
        """Another patient ID is refused, unless the user then says that both scans are of one person."""

        def failed(error: Exception) -> None:
            question = "The two scans have different patient IDs. Are you sure that both are of one person?"
            if isinstance(error, psl.OtherPatientError) and agreed(question, "Follow-up"):
                self._start(task, done, same_patient=True)

        views.stop_placing()
        self.activity.start(lambda: task(same_patient), done, failed)

    def _segment(self) -> None:
        settings, earlier = self._settings, self._state.outline
        volume, prior = settings.volume, self._candidates[self.priors.currentIndex].prior

        def task(same_patient: bool) -> Task:
            options = settings.method_options() | {"prior": prior, "same_patient": same_patient}
            return tasks.segment(volume, (), options, settings.get("likelihood", False))

        self._start(task, lambda outline: self._refuse_mismatch(outline, self._show_new(outline, earlier)))

    def _compare(self) -> None:
        if outline := self._state.outline:
            prior = self._candidates[self.priors.currentIndex].prior
            self._start(partial(tasks.compare, outline, prior), self._refuse_mismatch)

    @staticmethod
    def _refuse_mismatch(outline: Outline, message: str = "") -> str:
        for flag in outline.last_result.flags:
            if flag.code == "prior_mismatch":
                raise psl.InputError(flag.message)
        return message

    def _edit(self, function: Callable[..., psl.Result], *arguments: object) -> None:
        if outline := self._state.outline:
            self.activity.attempt(lambda: outline.change(lambda result: function(result, *arguments)))

    def _score(self, index: int) -> None:
        self._edit(psl.with_precise, index or None)

    def _pair(self, index: int) -> None:
        if outline := self._state.outline:
            keys = [None, *(lesion.key for lesion in outline.last_result.lesions)]
            self._edit(psl.with_pairing, self._selected, keys[index])

    def _take_over(self) -> None:
        self._edit(psl.take_over_lesion, self._selected)

    def _pick(self, name: str) -> None:
        self._selected = name
        if (outline := self._state.outline) and (prior := outline.last_result.prior):
            (lesion,) = (one for one in prior.lesions if one.name == name)
            views.jump_to_point(outline, np.array(lesion.centre_lps))
        self._state.changed()

    def _show_guides(self, visible: bool) -> None:
        if outline := self._state.outline:
            visits.show_guides(outline, outline.last_result.prior if visible else None)

    def _show_visits(self, visible: bool) -> None:
        self.end()
        if visible and (outline := self._state.outline) and (prior := outline.last_result.prior):
            self._visits = visits.LinkedVisits(outline, prior)
            self.timer.start(_LAYOUT_MS)
        self._state.changed()
