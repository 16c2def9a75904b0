"""What the module does from Slicer's start, whether or not it is ever opened. It imports nothing heavy."""

from contextlib import suppress

import qt
import slicer
import vtk

from ProstateSegmentationLib.errors import InputError

from .scene import attributes
from .scene.attributes import Node


def watch_scene() -> None:
    """From now on, keep Segment Editor safe for results, and ready the results of each scene that is loaded."""
    observed: set[Node] = set()

    def watch_editors(*_: object) -> None:
        for settings in attributes.nodes_of_class("vtkMRMLSegmentEditorNode"):
            if settings not in observed:
                observed.add(settings)
                for event in (vtk.vtkCommand.ModifiedEvent, settings.EffectParameterModified):
                    settings.AddObserver(event, _guard_results)
            _guard_results(settings)

    scene = slicer.mrmlScene
    for event in (scene.NodeAddedEvent, scene.EndBatchProcessEvent):
        scene.AddObserver(event, watch_editors)
    scene.AddObserver(scene.EndImportEvent, _open_results)


def _guard_results(settings: Node, *_: object) -> None:
    if not settings.GetScene() or settings.GetScene().IsBatchProcessing():
        return
    _allow_overlap(settings)
    if _has_results():
        from .scene import editor

        editor.hide_overlapping_segments()


def _has_results() -> bool:
    return any(map(attributes.is_result, attributes.nodes_of_class("vtkMRMLSegmentationNode")))


def _allow_overlap(settings: Node) -> None:
    """By Slicer's default, painting a lesion or a zone would cut it out of the gland, and change the gland's volume.

    The user's own choice comes back when the editor moves on to another segmentation.
    """
    own, mode = attributes.value(settings, "overwrite_mode"), settings.GetOverwriteMode()
    if attributes.is_result(settings.GetSegmentationNode()):
        if mode != settings.OverwriteNone:
            settings.SetOverwriteMode(settings.OverwriteNone)
            attributes.set_value(settings, "overwrite_mode", mode)
    elif own is not None:
        attributes.set_value(settings, "overwrite_mode", None)
        settings.SetOverwriteMode(own)


def _open_results(*_: object) -> None:
    """A scene that was saved from the panel opens with its segments in every view, ready for editing."""
    if _has_results():
        from .scene import views, visits
        from .scene.outline import Outline

        visits.leave_saved_layout()
        for outline in Outline.all():
            views.smooth_across_slices(outline, False)
        # The 3D view has the scene's models only once the loading has ended.
        qt.QTimer.singleShot(0, _fill_views)


def _fill_views() -> None:
    """Show a loaded scene's result, whichever module is open."""
    from .scene import framing, views
    from .scene.outline import Outline

    # A scene that was saved without a window has nothing in its views.
    outlines = [one for one in Outline.all() if one.volume] if slicer.app.layoutManager() else []
    if outlines and not views.backgrounds():
        # The panel says why, once it is opened.
        with suppress(InputError):
            views.show(outlines[-1].volume, outlines[-1])
            views.jump_to_gland(outlines[-1])
    framing.reset_clipping()
