"""The host is as strict as Slicer's PythonQt, and notices what Slicer would swallow."""

from functools import partial

import pytest


@pytest.fixture
def qt(slicer):
    import qt

    return qt


def test_properties_are_values_and_other_getters_are_methods(qt):
    box = qt.QComboBox()
    box.addItems(["a", "b"])
    box.currentIndex = 1
    assert (box.count, box.currentText, qt.QVBoxLayout().count()) == (2, "b", 0)
    assert qt.QProcess().state() == qt.QProcess.NotRunning == 0
    with pytest.raises(TypeError):
        box.currentText()


@pytest.mark.parametrize("name", ["count", "nonsense", "placeholderText", "addItems"])
def test_only_writable_properties_that_are_allowed_can_be_set(qt, name):
    with pytest.raises(AttributeError):
        setattr(qt.QComboBox(), name, 1)


def test_keywords_and_unchecked_names_are_refused(qt, slicer):
    with pytest.raises(ValueError, match="keyword"):
        qt.QLabel(text="a")
    for owner, name in ((qt.QFormLayout(), "setRowVisible"), (slicer.util, "loadVolume"), (slicer.app, "exec")):
        with pytest.raises(AttributeError):
            getattr(owner, name)


def test_a_slot_gets_the_arguments_that_pythonqt_would_give(qt):
    from Testing.slicer_host.pythonqt import real

    box, calls = qt.QCheckBox(), []
    box.connect("clicked(bool)", lambda: calls.append("none"))
    box.connect("clicked(bool)", lambda checked=None: calls.append(checked))
    box.connect("clicked(bool)", partial(lambda *arguments: calls.append(arguments), 1))
    box.connect("clicked()", lambda *arguments: calls.append(arguments))
    real(box).click()
    assert calls == ["none", True, (1, True), ()]


def test_swallowed_errors_are_recorded(host, qt, slicer):
    from Testing.slicer_host.pythonqt import real

    button, node = qt.QPushButton(), slicer.vtkMRMLSegmentationNode()
    assert button.connect("clicked(int)", print) is False
    button.connect("clicked()", lambda: 1 / 0)
    real(button).click()
    node.AddObserver("ModifiedEvent", lambda *_: {}["key"])
    node.Modified()
    node.GetBinaryLabelmapRepresentation("no such segment", None)
    assert [type(error) for error in host.swallowed] == [LookupError, ZeroDivisionError, KeyError, RuntimeError]
    host.swallowed.clear()
