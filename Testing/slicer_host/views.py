"""Slicer's three slice views, drawn off screen by its own slice logic and displayable managers."""

import slicer
import vtk
from PIL import Image
from PySide6 import QtCore
from vtk.util import numpy_support

_ORIENTATIONS = {"Red": "Axial", "Yellow": "Sagittal", "Green": "Coronal"}
_SIDE = 400


class qSlicerLayoutManager(QtCore.QObject):
    def __init__(self, application_logic):
        super().__init__()
        self._application_logic, self._logics, self._windows = application_logic, vtk.vtkCollection(), {}
        self.logics = {}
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
        self.resize()

    def resize(self):
        for logic in self.logics.values():
            logic.ResizeSliceNode(_SIDE, _SIDE)

    def mrmlSliceLogics(self):
        return self._logics

    def resetThreeDViews(self):
        """There is no 3D view."""

    def render(self, name):
        """A picture of one view."""
        logic = self.logics[name]
        window, renderer, mapper, actor = (
            vtk.vtkRenderWindow(),
            vtk.vtkRenderer(),
            vtk.vtkImageMapper(),
            vtk.vtkActor2D(),
        )
        window.SetOffScreenRendering(True)
        window.SetMultiSamples(0)
        window.SetSize(_SIDE, _SIDE)
        window.AddRenderer(renderer)
        interactor = vtk.vtkGenericRenderWindowInteractor()
        interactor.SetRenderWindow(window)
        mapper.SetInputConnection(logic.GetImageDataConnection())
        mapper.SetColorWindow(255)
        mapper.SetColorLevel(127.5)
        actor.SetMapper(mapper)
        actor.GetProperty().SetDisplayLocationToBackground()
        renderer.AddViewProp(actor)
        group = slicer.vtkMRMLDisplayableManagerGroup()
        group.SetRenderer(renderer)
        for manager in (slicer.vtkMRMLSegmentationsDisplayableManager2D(), slicer.vtkMRMLMarkupsDisplayableManager()):
            manager.SetMRMLApplicationLogic(self._application_logic)
            group.AddDisplayableManager(manager)
        group.SetMRMLDisplayableNode(logic.GetSliceNode())
        # The markups' widgets are made at the first render, and learn the slice's plane from the event after it.
        window.Render()
        logic.GetSliceNode().InvokeEvent(vtk.vtkCommand.ModifiedEvent)
        window.Render()
        grab = vtk.vtkWindowToImageFilter()
        grab.SetInput(window)
        grab.ReadFrontBufferOff()
        grab.Update()
        pixels = numpy_support.vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars())
        picture = Image.fromarray(pixels.reshape(_SIDE, _SIDE, 3)[::-1].copy())
        group.SetMRMLDisplayableNode(None)
        return picture
