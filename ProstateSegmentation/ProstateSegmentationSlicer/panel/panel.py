"""The panel as a whole: it watches the scene, and redraws every section from it."""

from contextlib import suppress
from typing import Any

import qt
import slicer
import vtk

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.structures import RESEARCH_NOTICE

from ..logic import ProstateSegmentationLogic
from ..scene import nodes, views
from ..scene.outline import Outline
from .advanced import AdvancedSection
from .cohort import CohortSection
from .correction import CorrectionSection
from .export import ExportSection
from .library import LibrarySection
from .result import ResultSection
from .scan import ScanSection
from .state import PanelState
from .widgets import label

#: Measurements follow an edit once the brush has rested this long.
_EDIT_PAUSE_MS = 500


class Panel:
    """Controls only write to the scene. Redrawing waits for the event loop, so it never sees a half-changed scene."""

    def __init__(self, logic: ProstateSegmentationLogic, layout: Any) -> None:
        state = self._state = PanelState(logic, self.changed)
        self.logic, self.settings = logic, state.settings
        self._entered = False
        self._volume = None
        self._scene_events, self._node_events = slicer.util.VTKObservationMixin(), slicer.util.VTKObservationMixin()
        self._redraw_timer = self._timer(0, self._redraw)
        self._edit_timer = self._timer(_EDIT_PAUSE_MS, self._follow_edits)

        self.result, self.correction = ResultSection(state), CorrectionSection(state)
        self.scan = ScanSection(state, self.correction.expand)
        self.export, self.library = ExportSection(state), LibrarySection(state)
        self.cohort, self.advanced = CohortSection(state), AdvancedSection(state)
        self._sections = (
            self.scan,
            self.result,
            self.correction,
            self.export,
            self.library,
            self.cohort,
            self.advanced,
        )
        for part in self._sections:
            layout.addWidget(part.widget)
        layout.addStretch(1)
        layout.addWidget(label(RESEARCH_NOTICE))

        logic.worker.changed = self.changed
        scene = slicer.mrmlScene
        for event in (scene.StartCloseEvent, scene.StartImportEvent):
            self._scene_events.addObserver(scene, event, self._on_scene_replaced)
        for event in (scene.EndBatchProcessEvent, scene.NodeAddedEvent, scene.NodeRemovedEvent):
            self._scene_events.addObserver(scene, event, self._on_change)
        self._redraw()

    @property
    def idle(self) -> bool:
        return self._state.idle

    @property
    def outline(self) -> Outline | None:
        return self._state.outline

    def changed(self) -> None:
        self._redraw_timer.start()

    def enter(self) -> None:
        self._entered = True
        self._follow_edits()

    def exit(self) -> None:
        self._entered = False

    def close(self) -> None:
        # After Reload the old controls live on, hidden, and the selector still reports changes in the scene.
        self._state.listening = False
        self.logic.worker.close()
        self.logic.worker.changed = lambda: None
        self._scene_events.removeObservers()
        self._node_events.removeObservers()
        self._redraw_timer.stop()
        self._edit_timer.stop()

    @staticmethod
    def _timer(milliseconds: int, action: Any) -> Any:
        timer = qt.QTimer()
        timer.setSingleShot(True)
        timer.interval = milliseconds
        timer.connect("timeout()", action)
        return timer

    def _on_scene_replaced(self, *_: object) -> None:
        self._state.listening = False

    def _on_change(self, *_: object) -> None:
        self.changed()

    def _on_edit(self, *_: object) -> None:
        self._edit_timer.start()

    def _follow_edits(self) -> None:
        if not slicer.mrmlScene.IsBatchProcessing() and (outline := self.settings.outline):
            # A volume that has been emptied is reported when the user next works on it.
            with suppress(InputError):
                outline.update(tidy=self._entered)
        self.changed()

    def _redraw(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing():
            return
        self._state.listening = False
        self.scan.adopt_first_volume()
        volume, outline = self.settings.volume, self.settings.outline
        if volume is not self._volume:
            for activity in (self.result.activity, self.correction.activity, self.export.activity):
                activity.clear()
            if volume:
                views.hide_results_of_others(volume)
        if outline != self.outline:
            self._edit_timer.start()
            if outline:
                self.correction.expand()
                if self.outline and volume is self._volume and self.outline not in Outline.all():
                    views.show(volume, outline)
                # A scene that was saved without a window has nothing in its views.
                if not views.backgrounds():
                    views.show(volume, outline)
                    views.jump_to_gland(outline)
        self._volume, self._state.outline = volume, outline
        self._watch()
        for part in self._sections:
            part.redraw()
        self._state.listening = True

    def _watch(self) -> None:
        self._node_events.removeObservers()
        watch = self._node_events.addObserver
        for node in filter(
            None, (self.settings.node, self._volume, *nodes.nodes_of_class("vtkMRMLSliceCompositeNode"))
        ):
            watch(node, vtk.vtkCommand.ModifiedEvent, self._on_change)
        for curve in self.settings.curves:
            watch(curve, curve.PointPositionDefinedEvent, self._on_change)
        if self.outline:
            segmentation, kinds = self.outline.segmentation, slicer.vtkSegmentation
            watch(segmentation, vtk.vtkCommand.ModifiedEvent, self._on_change)
            for event in (kinds.SourceRepresentationModified, kinds.SegmentAdded, kinds.SegmentRemoved):
                watch(segmentation, event, self._on_edit)
            for node in (self._volume, segmentation):
                watch(node, slicer.vtkMRMLTransformableNode.TransformModifiedEvent, self._on_edit)
