"""The application: the scene, the modules' logic, `slicer.app`, the dialogs and the PythonSlicer launcher."""

import importlib.util
import os
import shlex
import sys
import tempfile
from functools import cache
from pathlib import Path
from types import ModuleType, SimpleNamespace

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkEGLRenderWindow")

import slicer
import vtk
from PySide6 import QtCore, QtWidgets

from . import allowed, scripted, widgets
from .pythonqt import proxied, proxy_class, qt_module, real, swallowed
from .views import qSlicerLayoutManager

CHECKOUT = Path(__file__).resolve().parents[2]
_LOGICS = {
    "Colors": "vtkSlicerColorLogic",
    "Terminologies": "vtkSlicerTerminologiesModuleLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "Models": "vtkSlicerModelsLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
}


class qSlicerApplication(QtWidgets.QApplication):
    temporaryPath = QtCore.Property(str, lambda self: str(self.folder / "temporary"))

    def __init__(self):
        super().__init__(["Slicer"])
        self._folder = tempfile.TemporaryDirectory(prefix="slicer host ")
        self.folder = Path(self._folder.name)
        (self.folder / "temporary").mkdir()
        self.settings = QtCore.QSettings(str(self.folder / "Slicer.ini"), QtCore.QSettings.IniFormat)
        self.database, self.editor = (
            widgets.ctkDICOMDatabase(self.folder / "database"),
            widgets.qMRMLSegmentEditorWidget(),
        )
        self.logic = slicer.vtkSlicerApplicationLogic()
        self.layout = self.widget = None
        #: What the user will answer to the next dialogs; then the questions asked, pages opened and pip commands.
        self.answers, self.asked, self.opened, self.installed = [], [], [], []

    def applicationLogic(self):
        return self.logic

    def dicomDatabase(self):
        return self.database

    def layoutManager(self):
        return self.layout

    def userSettings(self):
        return self.settings

    def answer(self, question):
        self.asked.append(question)
        return self.answers.pop(0)

    def select_module(self, name):
        if self.widget:
            self.widget.enter() if name == "ProstateSegmentation" else self.widget.exit()


def _start_scene(app):
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    cache_manager, io_manager = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
    cache_manager.SetRemoteCacheDirectory(str(app.folder / "cache"))
    io_manager.SetCacheManager(cache_manager)
    scene.SetCacheManager(cache_manager)
    scene.SetDataIOManager(io_manager)
    app.logic.SetMRMLScene(scene)
    app.logic.SetTemporaryPath(str(app.folder))
    slicer.modules = SimpleNamespace()
    for name, kind in _LOGICS.items():
        logic = getattr(slicer, kind)()
        logic.SetMRMLApplicationLogic(app.logic)
        app.logic.SetModuleLogic(name, logic)
        logic.SetMRMLScene(scene)
        setattr(slicer.modules, name.lower(), SimpleNamespace(logic=lambda logic=logic: logic))
    app.logic.SetColorLogic(slicer.modules.colors.logic())


def _keep_subject_hierarchy(scene):
    """In Slicer, the Data module's plugins give each data node an item, and remove the item with the node."""

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def added(_scene, _event, node):
        if node.IsA("vtkMRMLDisplayableNode") and not scene.IsBatchProcessing():
            hierarchy = scene.GetSubjectHierarchyNode()
            hierarchy.CreateItem(hierarchy.GetSceneItemID(), node)

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def leaving(_scene, _event, node):
        if not scene.IsClosing() and (item := scene.GetSubjectHierarchyNode().GetItemByDataNode(node)):
            scene.GetSubjectHierarchyNode().RemoveItem(item, False, False)

    scene.AddObserver(scene.NodeAddedEvent, added)
    scene.AddObserver(scene.NodeAboutToBeRemovedEvent, leaving)


def _restrict_util(app):
    def confirm(text, windowTitle=None, textFormat=None):
        return app.answer(text)

    util = ModuleType("slicer.util")
    vars(util).update({name: getattr(slicer.util, name) for name in allowed.UTIL.split()})
    vars(util).update(
        confirmOkCancelDisplay=confirm,
        getModuleWidget={"SegmentEditor": SimpleNamespace(editor=proxied(app.editor))}.__getitem__,
        pip_install=app.installed.append,
        selectModule=app.select_module,
    )
    sys.modules["slicer.util"] = slicer.util = util


def _install_qt(app):
    qt = sys.modules["qt"] = qt_module()
    for name in ("getExistingDirectory", "getOpenFileName", "getSaveFileName"):
        setattr(qt.QFileDialog, name, staticmethod(lambda parent, caption, *_: str(app.answer(caption))))
    qt.QDesktopServices.openUrl = staticmethod(lambda url: app.opened.append(real(url).toLocalFile()))
    ctk = sys.modules["ctk"] = ModuleType("ctk")
    ctk.ctkCollapsibleButton = proxy_class(widgets.ctkCollapsibleButton)
    ctk.ctkDICOMIndexer = proxy_class(widgets.ctkDICOMIndexer)
    slicer.qMRMLNodeComboBox = proxy_class(widgets.qMRMLNodeComboBox)
    sys.modules["slicer.ScriptedLoadableModule"] = scripted
    slicer.app = proxied(app)


def _install_launcher(app):
    """As Slicer's, this launcher stays as the interpreter's parent, and killing it leaves the interpreter running.

    As that of Slicer 5.10, it crashes on an argument that is not ASCII.
    """
    launcher = app.folder / "PythonSlicer"
    crash = """printf %s "$*" | LC_ALL=C grep -q '[^ -~]' && exit 134"""
    launcher.write_text(f'#!/bin/sh\n{crash}\n{shlex.quote(sys.executable)} "$@"\nexit $?\n')
    launcher.chmod(0o755)
    os.environ["PATH"] = f"{app.folder}{os.pathsep}{os.environ['PATH']}"


def _record_qt_warning(_kind, _context, text):
    if not text.startswith(("This plugin does not support", "Detected locale", "QFont")):
        swallowed.append(RuntimeError(text))


def _record_vtk_errors():
    @vtk.calldata_type(vtk.VTK_STRING)
    def record(_window, _event, text):
        # Slicer says this whenever it loads a scene whose views are turned to an oblique volume.
        if "invalid orientation preset name: Reformat" not in text:
            swallowed.append(RuntimeError(text))

    window = vtk.vtkStringOutputWindow()
    vtk.vtkOutputWindow.SetInstance(window)
    window.AddObserver(vtk.vtkCommand.ErrorEvent, record)


@cache
def start(*, views=True):
    """The running application. There is one for the whole process."""
    app = qSlicerApplication()
    app.setStyle("Fusion")
    QtCore.qInstallMessageHandler(_record_qt_warning)
    # Errors are recorded below. Until then, the logic only complains of the resource files that slicer-core lacks.
    vtk.vtkLogger.SetStderrVerbosity(vtk.vtkLogger.VERBOSITY_OFF)
    vtk.vtkMapper.SetResolveCoincidentTopologyToPolygonOffset()
    _start_scene(app)
    _keep_subject_hierarchy(slicer.mrmlScene)
    _restrict_util(app)
    _install_qt(app)
    _install_launcher(app)
    if views:
        app.layout = qSlicerLayoutManager(app.logic)
    _record_vtk_errors()
    # VTK reports an observer's exception through this hook, and carries on.
    sys.excepthook = lambda kind, error, trace: (swallowed.append(error), sys.__excepthook__(kind, error, trace))
    return app


def load_module(folder=CHECKOUT / "ProstateSegmentation"):
    """Load the module as Slicer's factory does: only its own folder joins the import path."""
    sys.path.append(str(folder))
    path = folder / "ProstateSegmentation.py"
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.ProstateSegmentation(SimpleNamespace(path=str(path))).setup()
    return module
