"""Showing a result beside its prior: the earlier lesions' places, and the two visits in linked views."""

import slicer
import vtk

from ProstateSegmentationLib.result.prior import Prior
from ProstateSegmentationLib.structures import GLAND, LESION

from . import drawing, framing, nodes, segments, views
from .nodes import Node, Volume
from .outline import Outline
from .slices import PRIOR_VIEW

_GUIDES, _IMAGE, _GLAND, _LESIONS = "prior guides", "prior image", "prior gland", "prior lesions"
_GUIDE_COLOUR = (1.0, 0.65, 0.1)
#: Any number that neither Slicer nor another extension is likely to use.
_LAYOUT_ID = 41216
_LAYOUT = f"""
<layout type="horizontal">
  <item><view class="vtkMRMLSliceNode" singletontag="{PRIOR_VIEW}">
    <property name="orientation" action="default">Axial</property>
    <property name="viewlabel" action="default">Prior</property>
    <property name="viewcolor" action="default">#E8A33D</property>
  </view></item>
  <item><view class="vtkMRMLSliceNode" singletontag="Red"/></item>
</layout>
"""


def show_guides(outline: Outline, prior: Prior | None) -> None:
    """Draw where each earlier lesion lies on today's scan. None takes the guides away."""
    guides = [lesion.guide.image() for lesion in prior.lesions if not lesion.guide.is_empty] if prior else []
    if guides:
        drawing.draw_contour(outline, _GUIDES, guides, _GUIDE_COLOUR)
        _keep_to(outline.aid(_GUIDES), is_prior=False)
    else:
        outline.remove_aid(_GUIDES)


def shows_guides(outline: Outline) -> bool:
    node = outline.aid(_GUIDES)
    return bool(node and node.GetDisplayVisibility())


def leave_saved_layout() -> None:
    """A scene that was saved with two visits on show holds neither the earlier image nor that layout."""
    layout = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    if layout and layout.GetViewArrangement() == _LAYOUT_ID:
        layout.SetViewArrangement(layout.SlicerLayoutFourUpView)


class LinkedVisits:
    """The earlier scan, moved to today's place, beside today's axial view."""

    def __init__(self, outline: Outline, prior: Prior) -> None:
        assert prior.image is not None and prior.gland is not None
        self.outline = outline
        self._layout = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
        self._arrangement = self._layout.GetViewArrangement()
        if not self._layout.IsLayoutDescription(_LAYOUT_ID):
            self._layout.AddLayoutDescription(_LAYOUT_ID, _LAYOUT)
        self._layout.SetViewArrangement(_LAYOUT_ID)
        self._views = [_named("vtkMRMLSliceNode", name) for name in ("Red", PRIOR_VIEW)]
        self._observers: list[tuple[Node, int]] = []
        self._is_following = False

        image = outline.add_aid(_IMAGE, nodes.add_volume(Volume.of(prior.image), f"{outline.volume.GetName()} prior"))
        image.GetDisplayNode().AutoWindowLevelOff()
        image.GetDisplayNode().SetWindowLevelMinMax(0, 255)
        self._follow_window()
        drawing.draw_contour(outline, _GLAND, [prior.gland], segments.colour(GLAND))
        drawing.draw_contour(outline, _LESIONS, [lesion.outline for lesion in prior.lesions], segments.colour(LESION))
        for purpose in (_GLAND, _LESIONS):
            _keep_to(outline.aid(purpose), is_prior=True)
        if guides := outline.aid(_GUIDES):
            _keep_to(guides, is_prior=False)
        # Without a window, there are no views.
        if all(self._views):
            layers = _named("vtkMRMLSliceCompositeNode", PRIOR_VIEW)
            layers.SetBackgroundVolumeID(image.GetID())
            layers.SetDoPropagateVolumeSelection(False)
            self._follow(self._views[0])

    def link(self) -> None:
        """From now on, either view leads the other. Call it once Slicer has laid out, and so reset, the new view."""
        if all(self._views) and not self._observers:
            self._follow(self._views[0])
            self._observers = [
                (one, one.AddObserver(vtk.vtkCommand.ModifiedEvent, self._follow)) for one in self._views
            ]
            if display := self.outline.volume.GetDisplayNode():
                self._observers.append(
                    (display, display.AddObserver(vtk.vtkCommand.ModifiedEvent, self._follow_window))
                )

    @property
    def is_on_show(self) -> bool:
        """Whether the user has neither chosen another layout nor deleted the result."""
        is_there = self.outline in Outline.all() and self.outline.aid(_IMAGE)
        return bool(is_there) and self._layout.GetViewArrangement() == _LAYOUT_ID

    def end(self) -> None:
        """Go back to the layout from before."""
        for node, observer in self._observers:
            node.RemoveObserver(observer)
        for purpose in (_IMAGE, _GLAND, _LESIONS):
            self.outline.remove_aid(purpose)
        if self._layout.GetViewArrangement() == _LAYOUT_ID:
            self._layout.SetViewArrangement(self._arrangement)

    def _follow_window(self, *_: object) -> None:
        """A gland that merely looks darker than today's would pass for a change."""
        if self.is_on_show and self.outline.measurements:
            framing.window_alike(self.outline.aid(_IMAGE), self.outline.volume, *views.gland_extent(self.outline))

    def _follow(self, leader: Node, *_: object) -> None:
        if self._is_following:
            return
        self._is_following, (follower,) = True, (view for view in self._views if view is not leader)
        try:
            follower.GetSliceToRAS().DeepCopy(leader.GetSliceToRAS())
            follower.SetXYZOrigin(*leader.GetXYZOrigin())
            # The two views may differ in size. Their pixels are to be equally large.
            pixel_mm = leader.GetFieldOfView()[0] / leader.GetDimensions()[0]
            width, height, _depth = follower.GetDimensions()
            follower.SetFieldOfView(pixel_mm * width, pixel_mm * height, leader.GetFieldOfView()[2])
            follower.UpdateMatrices()
        finally:
            self._is_following = False


def _named(kind: str, layout_name: str) -> Node:
    return next((node for node in nodes.nodes_of_class(kind) if node.GetLayoutName() == layout_name), None)


def _keep_to(model: Node, *, is_prior: bool) -> None:
    """Show a model in the prior's view alone, or in every other."""
    every = nodes.nodes_of_class("vtkMRMLAbstractViewNode")
    ids = [view.GetID() for view in every if (view.GetLayoutName() == PRIOR_VIEW) == is_prior]
    model.GetDisplayNode().SetViewNodeIDs(ids)
    model.SetDisplayVisibility(bool(ids))
