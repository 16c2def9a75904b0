"""Stand-ins for the CTK and Slicer classes that the module uses, with the same properties, signals and defaults."""

import shutil

import pydicom
import slicer
from PySide6 import QtCore, QtWidgets


def qt_property(kind, name, changed=None):
    """A Qt property that is kept in the attribute ``_name``."""

    def write(self, value):
        setattr(self, f"_{name}", value)
        if changed:
            getattr(self, changed)()

    return QtCore.Property(kind, lambda self: getattr(self, f"_{name}"), write)


class ctkCollapsibleButton(QtWidgets.QWidget):
    contentsCollapsed = QtCore.Signal(bool)
    text = qt_property(str, "text", "update")
    collapsed = qt_property(bool, "collapsed", "_collapse")
    collapsedHeight = qt_property(int, "collapsedHeight")
    _text, _collapsed, _collapsedHeight, _HEIGHT = "", False, 14, 24

    def __init__(self):
        super().__init__()
        self.setContentsMargins(0, self._HEIGHT, 0, 0)
        self.setSizePolicy(QtWidgets.QSizePolicy.Preferred, QtWidgets.QSizePolicy.Preferred)

    def _collapse(self):
        for child in self.children():
            if child.isWidgetType():
                child.setVisible(not self._collapsed)
        self.setMaximumHeight(self._HEIGHT if self._collapsed else 16777215)
        self.setMinimumHeight(self._HEIGHT if self._collapsed else 0)
        self.contentsCollapsed.emit(self._collapsed)

    def paintEvent(self, _event):
        painter, option = QtWidgets.QStylePainter(self), QtWidgets.QStyleOptionButton()
        option.initFrom(self)
        option.rect = QtCore.QRect(0, 0, self.width(), self._HEIGHT)
        painter.drawControl(QtWidgets.QStyle.CE_PushButtonBevel, option)
        title = f"{'▸' if self._collapsed else '▾'} {self._text}"
        painter.drawText(option.rect.adjusted(6, 0, 0, 0), QtCore.Qt.AlignVCenter | QtCore.Qt.TextShowMnemonic, title)


class qMRMLNodeComboBox(QtWidgets.QWidget):
    """As Slicer's, it selects a node by itself when it has none, and signals that as it would the user's choice."""

    currentNodeIDChanged = QtCore.Signal(str)
    nodeTypes = qt_property("QStringList", "nodeTypes")
    showChildNodeTypes = qt_property(bool, "showChildNodeTypes")
    addEnabled = qt_property(bool, "addEnabled")
    removeEnabled = qt_property(bool, "removeEnabled")
    noneEnabled = qt_property(bool, "noneEnabled")
    _nodeTypes, _showChildNodeTypes, _addEnabled, _removeEnabled, _noneEnabled = (), True, True, True, False

    def __init__(self):
        super().__init__()
        self.box, self._scene, self._observers = QtWidgets.QComboBox(), None, []
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.box)
        self.box.setSizeAdjustPolicy(QtWidgets.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self.box.currentIndexChanged.connect(lambda: self.currentNodeIDChanged.emit(self.box.currentData() or ""))

    def setMRMLScene(self, scene):
        for observer in self._observers:
            self._scene.RemoveObserver(observer)
        self._scene, self._observers = scene, []
        if scene:
            events = (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent)
            self._observers = [scene.AddObserver(event, self._update) for event in events]
            self._update()

    def currentNode(self):
        return self._scene.GetNodeByID(self.box.currentData() or "")

    def setCurrentNodeID(self, node_id):
        self.box.setCurrentIndex(self.box.findData(node_id))

    def _shows(self, node):
        kinds = [kind for kind in self._nodeTypes if node.IsA(kind)]
        return kinds and not node.GetHideFromEditors() and (self._showChildNodeTypes or node.GetClassName() in kinds)

    def _update(self, *_):
        if self._scene.IsImporting():
            return
        names = {node.GetID(): node.GetName() for node in self._scene.GetNodes() if self._shows(node)}
        for index in reversed(range(self.box.count())):
            if names.pop(self.box.itemData(index), None) is None:
                self.box.removeItem(index)
        for node_id, name in names.items():
            self.box.addItem(name, node_id)


class qMRMLSegmentEditorWidget(QtCore.QObject):
    """The widget is a stand-in around Segment Editor's own logic, which makes the edits and keeps their history."""

    def __init__(self):
        super().__init__()
        self.logic = slicer.vtkSlicerSegmentEditorLogic()

    def mrmlSegmentEditorNode(self):
        node = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
        if not node:
            node = slicer.vtkMRMLSegmentEditorNode()
            node.SetSingletonTag("SegmentEditor")
            slicer.mrmlScene.AddNode(node)
        self.logic.SetMRMLScene(slicer.mrmlScene)
        self.logic.SetSegmentEditorNode(node)
        return node

    def setSegmentationNode(self, node):
        if self.mrmlSegmentEditorNode().GetSegmentationNode() is not node:
            self.logic.SetSegmentationNode(node)
            history = slicer.vtkSegmentationHistory()
            history.SetSegmentation(node.GetSegmentation())
            self.logic.SetSegmentationHistory(history)

    def setSourceVolumeNode(self, node):
        self.mrmlSegmentEditorNode().SetAndObserveSourceVolumeNode(node)

    def setUndoEnabled(self, enabled):
        if enabled:
            self.logic.ClearUndoState()

    def setActiveEffectByName(self, name):
        self.mrmlSegmentEditorNode().SetActiveEffectName(name)

    def setCurrentSegmentID(self, segment):
        self.mrmlSegmentEditorNode().SetSelectedSegmentID(segment)


class ctkDICOMDatabase(QtCore.QObject):
    isOpen = QtCore.Property(bool, lambda self: True)
    databaseDirectory = QtCore.Property(str, lambda self: str(self.folder))

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        folder.mkdir()
        #: By file name.
        self.headers = {}

    def insert(self, files):
        self.headers |= {str(file): pydicom.dcmread(file, stop_before_pixels=True) for file in files}

    def _where(self, keyword, uid):
        return {file: header for file, header in self.headers.items() if header.get(keyword) == uid}

    def fileForInstance(self, uid):
        return next(iter(self._where("SOPInstanceUID", uid)), "")

    def filesForSeries(self, uid):
        return list(self._where("SeriesInstanceUID", uid))

    def patientForStudy(self, uid):
        """Slicer's database gives a patient's row number. This one gives the patient's ID."""
        return next((str(header.PatientID) for header in self._where("StudyInstanceUID", uid).values()), "")

    def studiesForPatient(self, patient):
        return list({header.StudyInstanceUID: 0 for header in self._where("PatientID", patient).values()})

    def seriesForFile(self, file):
        return self.headers[file].SeriesInstanceUID if file in self.headers else ""

    def seriesForStudy(self, uid):
        return list({header.SeriesInstanceUID: 0 for header in self._where("StudyInstanceUID", uid).values()})

    def studyForSeries(self, uid):
        return next((header.StudyInstanceUID for header in self._where("SeriesInstanceUID", uid).values()), "")


class ctkDICOMIndexer(QtCore.QObject):
    def addListOfFiles(self, database, files, copy):
        if copy:
            (folder := database.folder / "dicom").mkdir(exist_ok=True)
            files = [shutil.copy(file, folder / pydicom.dcmread(file).SOPInstanceUID) for file in files]
        database.insert(files)

    def waitForImportFinished(self):
        """Files are added at once, as they are unless background import is enabled."""
