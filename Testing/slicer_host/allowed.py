"""The only names that the module may use. Each exists in Slicer 5.10 and 5.12, with Qt 5.15 and Qt 6.

PySide6 and slicer-core offer more than users have, so check a name in Slicer's, CTK's or PythonQt's source before
adding it here. A class also has the names of its bases.
"""

QT = {
    "Qt": "Checked Horizontal PlainText ScrollBarAlwaysOn Unchecked",
    "QObject": "blockSignals",
    "QTimer": "active setSingleShot singleShot start stop timeout",
    "QProcess": "NotRunning closeWriteChannel errorString finished readAllStandardError readAllStandardOutput "
    "readyReadStandardError readyReadStandardOutput start state waitForFinished waitForReadyRead waitForStarted write",
    "QByteArray": "data",
    "QSettings": "setValue value",
    "QShortcut": "activated autoRepeat setKey",
    "QKeySequence": "",
    "QClipboard": "setText",
    "QIcon": "",
    "QPixmap": "loadFromData",
    "QSize": "",
    "QUrl": "fromLocalFile",
    "QDesktopServices": "openUrl",
    "QFileDialog": "getExistingDirectory getOpenFileName getSaveFileName",
    "QColor": "",
    "QPalette": "Window setColor",
    "QFont": "pointSizeF setBold setPointSizeF",
    "QFontMetrics": "height horizontalAdvance",
    "QSizePolicy": "Expanding Ignored",
    "QWidget": "autoFillBackground enabled font fontMetrics height isAncestorOf isHidden layout mapTo "
    "maximumWidth minimumHeight minimumWidth palette setFixedHeight setSizePolicy toolTip visible",
    "QPoint": "y",
    "QScrollArea": "setWidget verticalScrollBar verticalScrollBarPolicy viewport widgetResizable",
    "QScrollBar": "value",
    "QGridLayout": "",
    "QLayout": "addWidget count setContentsMargins setSpacing",
    "QBoxLayout": "addStretch setStretchFactor",
    "QHBoxLayout": "",
    "QVBoxLayout": "",
    "QFormLayout": "AllNonFixedFieldsGrow addRow fieldGrowthPolicy",
    "QLabel": "margin setPixmap text textFormat wordWrap",
    "QAbstractButton": "checkable checked click clicked text",
    "QPushButton": "",
    "QCheckBox": "",
    "QLineEdit": "editingFinished maxLength placeholderText text textEdited",
    "QSlider": "setRange value valueChanged",
    "QDoubleSpinBox": "decimals setRange singleStep suffix value valueChanged",
    "QSpinBox": "maximum minimum setRange specialValueText suffix value valueChanged",
    "QComboBox": "AdjustToMinimumContentsLengthWithIcon activated addItems clear count currentIndex "
    "currentIndexChanged currentText findText itemText maxVisibleItems minimumContentsLength sizeAdjustPolicy",
    "QProgressBar": "setRange value",
    "QTreeWidget": "addTopLevelItem clear columnCount headerHidden itemChanged itemClicked itemSelectionChanged "
    "resizeColumnToContents "
    "itemSelectionChanged rootIsDecorated setHeaderLabels topLevelItem",
    "QAbstractItemView": "iconSize",
    "QTreeWidgetItem": "checkState isSelected setCheckState setIcon setSelected setText text",
    "ctkCollapsibleButton": "collapsed collapsedHeight contentsCollapsed text",
    "qMRMLNodeComboBox": "addEnabled currentNode currentNodeIDChanged nodeTypes noneEnabled removeEnabled "
    "setCurrentNodeID setMRMLScene showChildNodeTypes",
    "qSlicerApplication": "aboutToQuit applicationLogic clipboard dicomDatabase layoutManager processEvents "
    "temporaryPath userSettings",
    "qSlicerLayoutManager": "mrmlSliceLogics",
    "ctkDICOMDatabase": "databaseDirectory fileForInstance filesForSeries isOpen patientForStudy "
    "seriesForFile seriesForStudy studiesForPatient studyForSeries",
    "ctkDICOMIndexer": "addListOfFiles waitForImportFinished",
    "qMRMLSegmentEditorWidget": "setActiveEffectByName setCurrentSegmentID setSegmentationNode setSourceVolumeNode "
    "setUndoEnabled",
}

#: Slicer's own functions, which run as they are. `application` stands in for those that need the application.
UTIL = (
    "VTKObservationMixin arrayFromMarkupsControlPoints arrayFromModelPoints arrayFromSegmentBinaryLabelmap "
    "arrayFromVolume getNode setSliceViewerLayers updateMarkupsControlPointsFromArray "
    "updateSegmentBinaryLabelmapFromArray updateVolumeFromArray"
)
