"""The panel as a whole: it watches the scene, and redraws every section from it."""

from contextlib import suppress
from typing import Any

import slicer
import vtk

from ProstateSegmentationLib._shared.protocol import WorkerError
from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.structures import RESEARCH_NOTICE

from .. import tasks
from ..logic import ProstateSegmentationLogic
from ..scene import adc, editor, nodes, study, views
from ..scene.nodes import Node
from ..scene.outline import Outline, preload
from .advanced import AdvancedSection
from .approval import ApprovalSection
from .cohort import CohortSection
from .correction import CorrectionSection
from .export import ExportSection
from .lesions import LesionSection
from .library import LibrarySection
from .result import ResultSection
from .review import ReviewSection
from .scan import ScanSection
from .state import PanelState, Section
from .widgets import label, timer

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
        #: The volumes that were in the scene when the result's companions were last looked for.
        self._searched: list[Node] = []
        self._watched: list[Node] = []
        #: Each result's segments when the user came back from another module.
        self._on_entering: dict[Node, object] = {}
        self._scene_events, self._node_events = slicer.util.VTKObservationMixin(), slicer.util.VTKObservationMixin()
        self._redraw_timer = timer(self._redraw)
        self._edit_timer = timer(self._follow_edits)
        self._marks_timer = timer(self._follow_marks)
        self._preload_timer = timer(preload)

        self.result, self.correction = ResultSection(state), CorrectionSection(state)
        self.lesions = LesionSection(state)
        self.export, self.library = ExportSection(state), LibrarySection(state)
        self.cohort, self.advanced = CohortSection(state), AdvancedSection(state)
        self.scan = ScanSection(state, self.correction.expand)
        self.approval = ApprovalSection(state, self._go_on_to_export)
        self.review = ReviewSection(state, self.scan, self.correction, self.approval)
        self.cohort.open_review = self.review.open
        #: Their messages are about one volume, and go when another is chosen.
        self._case_sections = (self.result, self.correction, self.lesions, self.approval, self.export)
        self._sections: tuple[Section, ...] = (
            self.review,
            self.scan,
            *self._case_sections,
            self.library,
            self.cohort,
            self.advanced,
        )
        for part in self._sections:
            layout.addWidget(part.widget)
        layout.addStretch(1)
        layout.addWidget(label(RESEARCH_NOTICE))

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
        self._warm_up()
        self._preload_timer.start(_VIEWS_FIRST_MS)
        self._follow_edits()
        self._on_entering = {outline.segmentation: outline.segments_revision for outline in Outline.all()}
        # Segment Editor puts its own volume in every view.
        if outline := self.settings.outline:
            views.show_companions(outline.volume)

    def exit(self) -> None:
        self._state.entered = False
        self._let_go()
        for outline in Outline.all():
            if outline.segments_revision != self._on_entering.get(outline.segmentation):
                editor.forget_strokes(outline)
        if shown := self.settings.outline:
            editor.turn_to(shown)

    def close(self) -> None:
        # After Reload the old controls live on, hidden, and the selector still reports changes in the scene.
        self._state.listening = False
        self.review.end()
        self.logic.worker.close()
        self.logic.worker.changed = lambda: None
        self._scene_events.removeObservers()
        self._node_events.removeObservers()
        for clock in self._timers:
            clock.stop()

    @property
    def _timers(self) -> tuple[Any, ...]:
        return self._redraw_timer, self._edit_timer, self._marks_timer, self._preload_timer

    def _go_on_to_export(self) -> None:
        self.correction.widget.collapsed = self.lesions.widget.collapsed = True
        self.export.expand()

    def _warm_up(self) -> None:
        """So that no Segment is slower for being the first, the first after Cancel, or the first with a library."""
        if self._state.entered and self.idle:
            # Segment says so, if the child process cannot start.
            with suppress(WorkerError):
                self.logic.worker.warm_up(tasks.warm_up(self.settings.library))

    def _on_scene_replaced(self, *_: object) -> None:
        self._state.listening = False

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
            for part in self._case_sections:
                part.activity.clear()
            if volume:
                views.hide_results_of_others(volume)
        if outline != self.outline:
            self._change_to(outline, same_volume=volume is self._volume)
        self._volume, self._state.outline = volume, outline
        if outline and self._state.entered:
            self._arrange_views(outline)
        self._watch()
        for section in self._sections:
            section.redraw()
        self._state.listening = True
        self._warm_up()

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
        if adc_map := adc.node_of(self._volume):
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
