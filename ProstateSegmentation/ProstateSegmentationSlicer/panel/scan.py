"""The top of the panel: choose a volume and press Segment."""

from collections.abc import Callable

import slicer

from .. import tasks
from ..background.worker import Task
from ..scene import views
from ..scene.nodes import Node
from ..scene.outline import Outline
from .state import PanelState
from .widgets import button, column, label, row, say


class ScanSection:
    def __init__(self, state: PanelState, ask_for_curve: Callable[[], None]) -> None:
        self._ask_for_curve = ask_for_curve
        self._state, self._settings = state, state.settings
        self.activity = state.new_activity()
        self._switched = False
        self.selector = slicer.qMRMLNodeComboBox()
        self.selector.nodeTypes = ["vtkMRMLScalarVolumeNode"]
        self.selector.showChildNodeTypes = False
        self.selector.addEnabled = self.selector.removeEnabled = self.selector.noneEnabled = False
        self.selector.toolTip = "The axial T2-weighted scan of the prostate."
        self.selector.setMRMLScene(slicer.mrmlScene)
        self.selector.connect("currentNodeIDChanged(QString)", self._choose)
        self.demo = button(
            "Load demo scan", "Add a synthetic scan, which shows no patient, to try the module on.", self._load_demo
        )
        self.segment = button(
            "Segment", "Outline the prostate. Earlier results and your edits are kept.", self._segment
        )
        self.segment.minimumHeight = 36
        self.segment.styleSheet = "QPushButton { font-weight: bold }"
        self._hint = label("Load a T2 scan with Slicer's Add Data or Add DICOM Data, or try the demo scan.")
        chooser = row(label("T2 volume:", wrap=False), self.selector, self.demo, stretch=self.selector)
        self.elsewhere = label()
        self.widget = column(chooser, self._hint, self.elsewhere, self.segment, self.activity.widget)

    def adopt_first_volume(self) -> None:
        if not self._settings.volume and self.selector.currentNode():
            self._settings.choose(self.selector.currentNode())

    def redraw(self) -> None:
        volume = self._settings.volume
        if self.selector.currentNode() is not volume:
            self.selector.setCurrentNodeID(volume.GetID() if volume else "")
        if self._switched and volume:
            views.show(volume, self._state.outline)
        self._switched = False
        self._hint.visible = not volume
        shown = views.shown_instead_of(volume) if volume else []
        warning = f"The views show {', '.join(shown)}, but Segment and the result belong to the T2 volume chosen here."
        say(self.elsewhere, warning if shown else "", "warning")
        self.segment.enabled = bool(volume) and self._state.idle
        self.demo.enabled = self._state.idle

    def _choose(self) -> None:
        """The selector also chooses by itself, as soon as a first volume is added and before that has its voxels."""
        volume = self.selector.currentNode()
        if self._state.listening and volume is not self._settings.volume:
            self._switched = bool(self._settings.volume)
            self._settings.choose(volume)
            self.activity.clear()
            self._state.changed()

    def _show(self, volume: Node, outline: Outline | None = None) -> None:
        self._settings.choose(volume, outline)
        views.show(volume, outline)

    def _load_demo(self) -> None:
        def loaded(volume: Node) -> str:
            self._show(volume)
            return "This scan is synthetic and shows no patient. Now press Segment."

        self.activity.start(tasks.demo, loaded)

    def _segment(self) -> None:
        settings = self._settings

        def task() -> Task:
            views.stop_placing()
            return tasks.segment(
                settings.volume, settings.drawn_curves, settings.method_options(), settings.get("likelihood", False)
            )

        def segmented(outline: Outline) -> str:
            earlier = self._state.logic.outlines(outline.volume)[:-1]
            self._show(outline.volume, outline)
            views.jump_to_gland(outline)
            return "The earlier result is kept, with any edits, in the Result list." if earlier else ""

        def failed(error: Exception) -> None:
            if "seed curve" in str(error).lower():
                self._ask_for_curve()

        self.activity.start(task, segmented, failed)
