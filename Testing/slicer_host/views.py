"""Slicer's three slice views, drawn off screen and clicked in through its own slice logic and displayable managers."""

from functools import cache

import numpy as np
import slicer
import vtk
from PIL import Image
from PySide6 import QtCore
from vtk.util import numpy_support

_ORIENTATIONS = {"Red": "Axial", "Yellow": "Sagittal", "Green": "Coronal"}
_SIDE = 400


class _Window:
    """A render window that shows one slice view through some displayable managers."""

    def __init__(self, logic, *managers):
        self.node, self.window, self.renderer = logic.GetSliceNode(), vtk.vtkRenderWindow(), vtk.vtkRenderer()
        self.window.SetOffScreenRendering(True)
        self.window.SetMultiSamples(0)
        self.window.SetSize(_SIDE, _SIDE)
        self.window.AddRenderer(self.renderer)
        self.interactor = vtk.vtkGenericRenderWindowInteractor()
        self.interactor.SetRenderWindow(self.window)
        self.interactor.SetInteractorStyle(vtk.vtkInteractorStyleUser())
        self.group = slicer.vtkMRMLDisplayableManagerGroup()
        self.group.SetRenderer(self.renderer)
        for manager in managers:
            manager.SetMRMLApplicationLogic(logic.GetMRMLApplicationLogic())
            self.group.AddDisplayableManager(manager)
        self.group.SetMRMLDisplayableNode(self.node)

    def render(self):
        # The markups' widgets are made at the first render, and learn the slice's plane from the event after it.
        self.window.Render()
        self.node.InvokeEvent(vtk.vtkCommand.ModifiedEvent)
        self.window.Render()


class Mouse(_Window):
    """Mouse and key events in one slice view, which Slicer's interactor style hands to its markups manager."""

    def __init__(self, logic):
        super().__init__(logic, slicer.vtkMRMLMarkupsDisplayableManager())
        self._style = slicer.vtkMRMLSliceViewInteractorStyle()
        self._style.SetSliceLogic(logic)
        self._style.SetDisplayableManagers(self.group)
        self._style.SetInteractor(self.interactor)
        self.render()

    def scroll_to(self, point_ras):
        self.node.JumpSliceByOffsetting(*point_ras)

    def move(self, point_ras):
        """To the nearest pixel of the slice on show."""
        x, y = np.linalg.solve(np.reshape(self.node.GetXYToRAS().GetData(), (4, 4)), [*point_ras, 1])[:2]
        assert 0 <= min(x, y) <= max(x, y) < _SIDE, "the point is outside the view"
        self.interactor.SetEventInformation(round(x), round(y))
        self.send("MouseMove")

    def send(self, *events):
        for event in events:
            self.interactor.InvokeEvent(f"{event}Event")

    def click(self, point_ras):
        self.scroll_to(point_ras)
        self.move(point_ras)
        self.send("LeftButtonPress", "LeftButtonRelease")

    def right_click(self):
        self.send("RightButtonPress", "RightButtonRelease")

    def press_delete(self):
        self.interactor.SetKeyEventInformation(0, 0, "\x7f", 1, "Delete")
        self.send("KeyPress", "KeyRelease")


class qSlicerLayoutManager(QtCore.QObject):
    def __init__(self, application_logic):
        super().__init__()
        self._logics, self.logics = vtk.vtkCollection(), {}
        #: The mouse of a view, by the view's name.
        self.mouse = cache(lambda name: Mouse(self.logics[name]))
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(slicer.mrmlScene)
        application_logic.SetSliceLogics(self._logics)
        for name, orientation in _ORIENTATIONS.items():
            logic = self.logics[name] = slicer.vtkMRMLSliceLogic()
            logic.SetMRMLApplicationLogic(application_logic)
            logic.SetMRMLScene(slicer.mrmlScene)
            node = logic.AddSliceNode(name)
            node.SetDefaultOrientation(orientation)
            node.SetOrientation(orientation)
            self._logics.AddItem(logic)
        if not slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode"):
            slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLayoutNode")
        self.resize()

    def resize(self):
        for logic in self.logics.values():
            logic.ResizeSliceNode(_SIDE, _SIDE)

    def mrmlSliceLogics(self):
        return self._logics

    def render(self, name):
        """A picture of one view."""
        view = _Window(
            self.logics[name],
            slicer.vtkMRMLSegmentationsDisplayableManager2D(),
            slicer.vtkMRMLModelSliceDisplayableManager(),
            slicer.vtkMRMLMarkupsDisplayableManager(),
        )
        mapper, actor = vtk.vtkImageMapper(), vtk.vtkActor2D()
        mapper.SetInputConnection(self.logics[name].GetImageDataConnection())
        mapper.SetColorWindow(255)
        mapper.SetColorLevel(127.5)
        actor.SetMapper(mapper)
        actor.GetProperty().SetDisplayLocationToBackground()
        view.renderer.AddViewProp(actor)
        view.render()
        grab = vtk.vtkWindowToImageFilter()
        grab.SetInput(view.window)
        grab.ReadFrontBufferOff()
        grab.Update()
        pixels = numpy_support.vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars())
        picture = Image.fromarray(pixels.reshape(_SIDE, _SIDE, 3)[::-1].copy())
        view.group.SetMRMLDisplayableNode(None)
        return picture
