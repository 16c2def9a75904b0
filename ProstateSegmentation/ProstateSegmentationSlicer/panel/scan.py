"""The top of the panel: choose a volume, and segment it or start from an outline that it already has."""

from collections.abc import Callable

import slicer

from ProstateSegmentationLib.io.labels import UnclearLabelError
from ProstateSegmentationLib.stages.locate import NoGlandError

from .. import tasks
from ..background.worker import Task
from ..scene import attributes, lesions, nodes, other_outlines, study, views
from ..scene.nodes import Node
from ..scene.outline import Outline
from .state import PanelState
from .widgets import button, column, combo_box, emphasise, label, line_edit, row, say, set_items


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
        self._others: list[Node] = []
        self.others = combo_box(
            "The segmentations and labelmaps in the scene, such as an earlier export.", lambda _: self._forget_labels()
        )
        self.use = button(
            "Use", "Measure that outline as it is, in a copy that you can correct and approve.", self._use
        )
        self.labels = line_edit("such as pz=1,tz=2 or gland=1", "What its values or segments mean.", lambda _: None)
        self._others_row = row(label("Or start from:", wrap=False), self.others, self.use, stretch=self.others)
        self._labels_row = row(label("Its labels:", wrap=False), self.labels)
        self._labels_row.visible = False
        #: The volumes among which the preselected one was chosen.
        self._compared: object = None
        self._hint = label("Load a T2 scan with Slicer's Add Data or Add DICOM Data, or try the demo scan.")
        #: Stays in sight.
        self.chooser = row(label("T2 volume:", wrap=False), self.selector, self.segment, stretch=self.selector)
        self.elsewhere = label()
        self.widget = column(
            self.activity.widget, self._hint, self.demo, self.elsewhere, self._others_row, self._labels_row
        )

    def preselect(self) -> None:
        """Until the user chooses, take the first volume, or the axial T2 of its study."""
        settings = self._settings
        if not settings.volume and self.selector.currentNode():
            settings.choose(self.selector.currentNode(), preselected=True)
        if not (settings.volume and settings.preselected and self._state.idle) or settings.outline or settings.curves:
            return
        loaded = [(node, node.GetAttribute("DICOM.instanceUIDs"), nodes.stored_file(node)) for node in study.scans()]
        if loaded != self._compared:
            self._compared = loaded
            if (best := study.axial_t2(settings.volume)) is not settings.volume:
                settings.choose(best, preselected=True)
                self._switched = self._state.entered

    def enter(self) -> None:
        """Slicer shows the series that it loaded last. If that is of the preselected T2's study, show the T2."""
        volume = self._settings.volume
        shown = list(map(slicer.mrmlScene.GetNodeByID, views.backgrounds()))
        if volume and self._settings.preselected and not self._settings.outline and volume not in shown:
            self._switched = any(node and study.axial_t2(node) is volume for node in shown)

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
        emphasise(self.segment, not self._state.outline)
        self.demo.enabled, self.demo.visible = self._state.idle, not self._state.outline
        chosen = self._others[self.others.currentIndex] if self._others else None
        self._others = other_outlines.in_scene() if volume else []
        names = [node.GetName() for node in self._others]
        set_items(self.others, names, self._others.index(chosen) if chosen in self._others else len(names) - 1)
        self._others_row.visible = bool(self._others)
        if chosen not in self._others:
            self._forget_labels()

    def _choose(self) -> None:
        """The selector also chooses by itself, as soon as a first volume is added and before that has its voxels."""
        volume = self.selector.currentNode()
        if self._state.listening and volume is not self._settings.volume:
            self._switched = bool(self._settings.volume)
            self._settings.choose(volume, preselected=not self._switched)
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
        settings, earlier = self._settings, self._settings.outline

        def task() -> Task:
            views.stop_placing()
            if earlier:
                earlier.follow_lesion_curves()
            return tasks.segment(
                settings.volume, settings.drawn_curves, settings.method_options(), settings.get("likelihood", False)
            )

        def failed(error: Exception) -> None:
            if isinstance(error, NoGlandError):
                self._ask_for_curve()

        settings.set("preselected", False)
        self.activity.start(task, lambda outline: self.show_new(outline, earlier), failed)

    def _use(self) -> None:
        def start_from(node: Node) -> None:
            if earlier := self._settings.outline:
                earlier.follow_lesion_curves()
            try:
                outline = self._state.logic.fromOutline(
                    self._settings.volume, node, labels=self.labels.text.strip() or None
                )
            except UnclearLabelError:
                self._labels_row.visible = True
                raise
            views.hide(node)
            self._forget_labels()
            self.activity.say(self.show_new(outline, earlier))

        views.stop_placing()
        self.activity.attempt(lambda: start_from(self._others[self.others.currentIndex]))

    def _forget_labels(self) -> None:
        self.labels.text, self._labels_row.visible = "", False

    def show_new(self, outline: Outline, earlier: Outline | None) -> str:
        """``earlier`` is the result that was on show, whose lesions go on to the new one."""
        copied = lesions.carry_over(earlier, outline) if earlier and earlier in Outline.all() else []
        outline.update()
        # The outline has its own copies of the curves that guided it.
        for curve in attributes.all_linked(outline.volume, "curve"):
            curve.SetDisplayVisibility(False)
        attributes.link_all(outline.volume, "curve", [])
        if outline.volume is not self._settings.volume:
            views.hide_results_of_others(self._settings.volume)
            return f"{outline.volume.GetName()} has a new result; choose that volume to see it."
        outline.find_companions()
        self._show(outline.volume, outline)
        views.jump_to_gland(outline)
        if not earlier:
            return ""
        copies = f" Copied from it: {', '.join(copied)}." if copied else ""
        return f"The earlier result is kept, with any edits, in the Result list.{copies}"
