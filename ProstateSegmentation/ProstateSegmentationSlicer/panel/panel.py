"""The panel as a whole: it watches the scene, and redraws every section from it."""

from contextlib import suppress
from functools import partial
from typing import Any

import slicer
import vtk

from ProstateSegmentationLib._shared.protocol import WorkerError
from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.structures import RESEARCH_NOTICE

from .. import tasks
from ..logic import ProstateSegmentationLogic
from ..scene import adc, editor, framing, nodes, study, views
from ..scene.nodes import Node
from ..scene.outline import Outline
from .advanced import AdvancedSection
from .approval import ApprovalSection, TeachingSection
from .cohort import CohortSection
from .correction import CorrectionSection
from .export import ExportSection
from .follow_up import FollowUpSection
from .frame import Frame
from .fusion import FusionSection
from .lesions import LesionSection
from .library import LibrarySection
from .result import MeasurementSection, ResultSection
from .review import ReviewSection
from .scan import ScanSection
from .seed import SeedSection
from .state import PanelState, Section
from .widgets import button, emphasise, faint, label, row, section, timer

#: Measurements follow an edit once the brush has rested this long.
_EDIT_PAUSE_MS = 500
#: What the user is waiting to see is drawn before any other work starts.
_VIEWS_FIRST_MS = 30


class Panel:
    """Controls only write to the scene. Redrawing waits for the event loop, so it never sees a half-changed scene."""

    def __init__(self, logic: ProstateSegmentationLogic, layout: Any) -> None:
        state = self._state = PanelState(logic, self.changed, self._on_mark)
        self.logic, self.settings = logic, state.settings
        self._volume, self._dragged = None, None
        self._revision: object = None
        self._note_count = 0
        #: The volumes that were in the scene when the result's companions were last looked for.
        self._searched: list[Node] = []
        self._watched: list[Node] = []
        #: Each result's segments when the user came back from another module.
        self._on_entering: dict[Node, object] = {}
        self._scene_events, self._node_events = slicer.util.VTKObservationMixin(), slicer.util.VTKObservationMixin()
        self._redraw_timer = timer(self._redraw)
        self._edit_timer = timer(self._follow_edits)
        self._marks_timer = timer(self._follow_marks)

        self.result, self.measurements = ResultSection(state), MeasurementSection(state)
        self.correction, self.lesions = CorrectionSection(state), LesionSection(state)
        self.export, self.teaching, self.fusion = ExportSection(state), TeachingSection(state), FusionSection(state)
        self.library = LibrarySection(state, self.fusion)
        self.cohort, self.advanced = CohortSection(state), AdvancedSection(state)
        self.scan = ScanSection(state, self.correction.expand)
        self.seed = SeedSection(state, lambda: self.scan.segment.click())
        self.follow_up = FollowUpSection(state, self.scan.show_new)
        self.approval = ApprovalSection(state, self._go_on_to_export)
        self.review = ReviewSection(state, self.scan, self.correction, self.approval)
        self.cohort.open_review = self.review.open
        outlining = (self.result, self.correction, self.measurements, self.lesions, self.follow_up, self.seed)
        #: Their messages are about one volume, and go when another is chosen.
        self._case_sections = (*outlining, self.export, self.teaching, self.approval)
        self._sections: tuple[Section, ...] = (
            self.scan,
            *self._case_sections,
            self.review,
            self.library,
            self.cohort,
            self.advanced,
        )
        speakers: tuple[Any, ...] = (
            self.review,
            self.scan,
            *self._case_sections,
            self.fusion,
            self.library,
            self.cohort,
        )
        self._activities = [part.activity for part in speakers]

        self.to_export = button("Export…", "Go to the Export section.", self._go_on_to_export)
        self._approval_row = row(self.approval.widget, self.to_export, stretch=self.approval.widget)
        self._my_library = section("My library", self.teaching.widget)
        folding = [part.widget for part in (*outlining[1:], self.export)]
        folding += [self._my_library, self.library.widget, self.cohort.widget, self.advanced.widget]
        self.frame = Frame(
            header=(self.review.widget, self.scan.chooser, self.result.summary),
            body=(self.review.notes, self.scan.widget, self.result.widget, *folding, faint(label(RESEARCH_NOTICE))),
            footer=(self.approval.activity.widget, self._approval_row, self.review.buttons),
        )
        layout.addWidget(self.frame.widget)
        for widget in folding:
            widget.connect("contentsCollapsed(bool)", partial(self._on_fold, widget))

        logic.worker.changed = self.changed
        scene, watch = slicer.mrmlScene, self._scene_events.addObserver
        for event in (scene.StartCloseEvent, scene.StartImportEvent):
            watch(scene, event, self._on_scene_replaced)
        for event in (scene.EndBatchProcessEvent, scene.NodeAddedEvent):
            watch(scene, event, self._on_change)
        watch(scene, scene.NodeRemovedEvent, self._on_mark_and_change)
        interaction = slicer.app.applicationLogic().GetInteractionNode()
        watch(interaction, interaction.InteractionModeChangedEvent, self._on_mark_and_change)
        self._redraw()

    @property
    def idle(self) -> bool:
        """Whether the child process has no task."""
        return self._state.idle

    @property
    def outline(self) -> Outline | None:
        """The result on show."""
        return self._state.outline

    @property
    def caught_up(self) -> bool:
        """Whether every change in the scene has been followed and shown."""
        return not any(clock.active for clock in self._timers)

    def changed(self) -> None:
        """Redraw soon."""
        if not self._redraw_timer.active:
            self._redraw_timer.start(0)

    def enter(self) -> None:
        self._state.entered = True
        self.scan.preselect()
        self.scan.enter()
        self._warm_up()
        self._follow_edits()
        self._on_entering = {outline.segmentation: outline.segments_revision for outline in Outline.all()}
        # Segment Editor puts its own volume in every view.
        if outline := self.settings.outline:
            views.show_companions(outline.volume)

    def exit(self) -> None:
        self._state.entered = False
        self.follow_up.end()
        self._let_go()
        for outline in Outline.all():
            if outline.segments_revision != self._on_entering.get(outline.segmentation):
                editor.forget_strokes(outline)
        if shown := self.settings.outline:
            editor.turn_to(shown)

    def close(self) -> None:
        # After Reload the old controls live on, hidden, and the selector still reports changes in the scene.
        self._state.listening = False
        for part in (self.review, self.seed, self.follow_up):
            part.end()
        self.logic.worker.close()
        self.logic.worker.changed = lambda: None
        self._scene_events.removeObservers()
        self._node_events.removeObservers()
        for clock in self._timers:
            clock.stop()

    @property
    def _timers(self) -> tuple[Any, ...]:
        own = (self._redraw_timer, self._edit_timer, self._marks_timer)
        return *own, self.fusion.typing_timer, self.seed.timer, self.follow_up.timer, self.frame.scroll_timer

    def _go_on_to_export(self) -> None:
        self.export.expand()
        self.frame.reveal(self.export.widget)

    def _on_fold(self, widget: Any, collapsed: bool) -> None:
        if not collapsed and self._state.listening:
            self.frame.reveal(widget)

    def _warm_up(self) -> None:
        """So that no Segment is slower for being the first, the first after Cancel, or the first with a library."""
        if self._state.entered and self.idle:
            # Segment says so, if the child process cannot start.
            with suppress(WorkerError):
                self.logic.worker.warm_up(tasks.warm_up(self.settings.library))

    def _on_scene_replaced(self, *_: object) -> None:
        self._state.listening = False
        for activity in self._activities:
            activity.clear()

    def _on_change(self, *_: object) -> None:
        self.changed()

    def _on_edit(self, *_: object) -> None:
        self._edit_timer.start(_EDIT_PAUSE_MS)

    def _on_mark(self, *_: object) -> None:
        self._marks_timer.start(0)

    def _on_mark_and_change(self, *_: object) -> None:
        self._on_mark()
        self.changed()

    def _on_drag_start(self, markups: Node, _event: object) -> None:
        self._dragged = markups

    def _on_drag_end(self, *_: object) -> None:
        self._dragged = None
        self._on_mark()

    def _follow_marks(self) -> None:
        """A drag is applied when the point is let go."""
        outline = self.outline
        if slicer.mrmlScene.IsBatchProcessing() or not outline or outline != self.settings.outline:
            return
        if self._dragged not in outline.nodes:
            self.lesions.follow_curves()
            self.correction.follow_marks()
            if self._redraw_timer.active:
                self._redraw_timer.start(_VIEWS_FIRST_MS)

    def _follow_edits(self) -> None:
        if not slicer.mrmlScene.IsBatchProcessing() and (outline := self.settings.outline):
            self._update(outline)
        self.changed()

    def _update(self, outline: Outline) -> None:
        try:
            outline.update(tidy=self._state.entered)
        except InputError as refusal:
            self.result.activity.say(str(refusal), "error")

    def _redraw(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing():
            return
        self._state.listening = False
        self.scan.preselect()
        volume, outline = self.settings.volume, self.settings.outline
        if volume is not self._volume:
            for part in (*self._case_sections, self.fusion):
                part.activity.clear()
            if volume:
                views.hide_results_of_others(volume)
        if outline != self.outline:
            self._change_to(outline, same_volume=volume is self._volume)
        self._volume, self._state.outline = volume, outline
        if outline and self._state.entered:
            self._arrange_views(outline)
        self._watch()
        for shown in self._sections:
            shown.redraw()
        self._redraw_frame()
        self._state.listening = True
        self._warm_up()

    def _redraw_frame(self) -> None:
        outline, in_review = self.outline, not self.review.widget.isHidden()
        if (revision := outline and outline.revision) != self._revision:
            # Why the last state could not be approved no longer holds.
            self._revision = revision
            if not self.approval.activity.is_unseen:
                self.approval.activity.clear()
        self._my_library.visible = self._approval_row.visible = bool(outline)
        self.to_export.visible = not in_review
        emphasise(self.to_export, bool(outline and outline.review == "approved"))
        notes = self.result.notes.text.splitlines() if outline else []
        if len(notes) > self._note_count:
            self.frame.reveal(self.result.notes)
        self._note_count = len(notes)
        for activity in self._activities:
            if activity.is_unseen:
                activity.is_unseen = False
                self.frame.reveal(activity.widget)

    def _let_go(self) -> None:
        """Leave the result on show as other modules should find it."""
        if self.outline and self.outline in Outline.all():
            views.smooth_across_slices(self.outline, False)
            if nodes.being_placed() in self.outline.mark_nodes:
                views.stop_placing()

    def _change_to(self, outline: Outline | None, *, same_volume: bool) -> None:
        self._let_go()
        self._searched = []
        if not outline:
            return
        self._update(outline)
        self.correction.expand()
        self.frame.scroll_to_top()
        if not same_volume:
            self.export.widget.collapsed = outline.review != "approved"
        # A volume that has been emptied has been reported above.
        with suppress(InputError):
            outline.show_marks()
            # A scene that was saved without a window has nothing in its views.
            if not views.backgrounds():
                views.show(outline.volume, outline)
                views.jump_to_gland(outline)
            elif not outline.segmentation.GetDisplayVisibility():
                views.show(outline.volume, outline)

    def _arrange_views(self, outline: Outline) -> None:
        with suppress(InputError):
            if any(node not in self._searched for node in study.scans()):
                outline.find_companions()
                views.show_companions(outline.volume)
        self._searched = study.scans()
        views.smooth_across_slices(outline, True)
        framing.reset_clipping()

    def _watch(self) -> None:
        self._node_events.removeObservers()
        watch, layers = self._node_events.addObserver, nodes.nodes_of_class("vtkMRMLSliceCompositeNode")
        # The DICOM module says which files a volume came from only after adding it.
        volumes = nodes.nodes_of_class("vtkMRMLScalarVolumeNode") if self.settings.preselected else [self._volume]
        for node in filter(None, (self.settings.node, *volumes, *layers)):
            watch(node, vtk.vtkCommand.ModifiedEvent, self._on_change)
        for curve in self.settings.curves:
            watch(curve, curve.PointPositionDefinedEvent, self._on_change)
        if not self.outline:
            return
        segmentation, kinds = self.outline.segmentation, slicer.vtkSegmentation
        watch(segmentation, vtk.vtkCommand.ModifiedEvent, self._on_change)
        # Segment Editor's Undo and Redo send SegmentModified alone.
        for event in (
            kinds.SourceRepresentationModified,
            kinds.SegmentModified,
            kinds.SegmentAdded,
            kinds.SegmentRemoved,
        ):
            watch(segmentation, event, self._on_edit)
        for node in (self._volume, segmentation):
            watch(node, slicer.vtkMRMLTransformableNode.TransformModifiedEvent, self._on_edit)
        for adc_map in adc.nodes_of(self._volume):
            watch(adc_map, adc_map.TransformModifiedEvent, self._on_edit)
        marks = [*self.outline.mark_nodes, *self.outline.lines.values()]
        # A new node may have been given points before it was watched.
        if any(node not in self._watched for node in self.outline.mark_nodes):
            self._on_mark()
        self._watched = marks
        for markups in marks:
            for event in (markups.PointModifiedEvent, markups.PointAddedEvent, markups.PointRemovedEvent):
                watch(markups, event, self._on_mark)
            watch(markups, markups.PointStartInteractionEvent, self._on_drag_start)
            watch(markups, markups.PointEndInteractionEvent, self._on_drag_end)
