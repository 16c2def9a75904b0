"""Working the panel as a user does, with real mouse and key events."""

import time

import slicer
from PySide6 import QtCore, QtTest, QtWidgets

from .pythonqt import proxied, real
from .widgets import ctkCollapsibleButton


class User:
    def __init__(self, app, module):
        self.app = app
        self.window = QtWidgets.QWidget()
        QtWidgets.QVBoxLayout(self.window)
        self.widget = app.widget = module.ProstateSegmentationWidget(proxied(self.window))
        self.widget.setup()
        self.widget.enter()
        self.panel, self.logic = self.widget.panel, self.widget.logic
        self.window.resize(440, 600)
        self.window.show()
        self.settle()

    def leave(self):
        self.widget.cleanup()
        real(self.panel.scan.selector).setMRMLScene(None)
        self.window.close()
        self.app.widget = None

    def settle(self):
        for _ in range(3):
            self.app.processEvents()

    def wait_until(self, condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "the panel never reached the expected state"
            # A real event loop wakes for each part of a scan that passes through the worker's pipe.
            loop = QtCore.QEventLoop()
            QtCore.QTimer.singleShot(10, loop.quit)
            loop.exec()
        self.settle()

    def wait(self):
        """Until the worker is idle and the panel has caught up with any edits."""
        self.settle()
        self.wait_until(lambda: self.panel.idle and self.panel.caught_up)

    def _reach(self, control):
        """Open the section that holds a control."""
        self.settle()
        control = parent = real(control)
        while parent := parent.parentWidget():
            if isinstance(parent, ctkCollapsibleButton) and parent.property("collapsed"):
                parent.setProperty("collapsed", False)
                self.settle()
        assert control.isVisible(), "the control is hidden"
        assert control.isEnabled(), "the control is greyed out"
        return control

    def click(self, control, *answers):
        """``answers`` are for the dialogs that it opens."""
        self.app.answers[:] = answers
        control = self._reach(control)
        QtTest.QTest.mouseClick(control, QtCore.Qt.LeftButton, pos=QtCore.QPoint(8, control.height() // 2))
        self.settle()

    def press(self, control, *answers):
        """Click, and wait for the work that it starts."""
        self.click(control, *answers)
        self.wait()

    def type(self, control, text):
        control = self._reach(control)
        control.selectAll()
        QtTest.QTest.keyClick(control, QtCore.Qt.Key_Delete)
        for character in text:
            QtTest.QTest.keyClicks(control, character)
            self.settle()

    def pick(self, control, text):
        box = self._reach(control)
        box = getattr(box, "box", box)
        index = box.findText(text, QtCore.Qt.MatchStartsWith)
        assert index >= 0, f"{text} is not offered"
        box.setCurrentIndex(index)
        box.activated.emit(index)
        self.settle()

    def expand(self, section):
        section.widget.collapsed = False
        self.settle()

    def tint(self, label):
        """The name of a label's tint, or ""."""
        from ProstateSegmentationSlicer.panel.widgets import TINTS

        colour = real(label).palette().window().color().getRgb()
        return next((name for name, tint in TINTS.items() if tint == colour), "")

    def rows(self, table):
        """The items of a table by their first cell."""
        tree = self._reach(table.widget)
        return {item.text(0): item for item in map(tree.topLevelItem, range(tree.topLevelItemCount()))}

    def tick(self, table, name, checked):
        self.rows(table)[name].setCheckState(0, QtCore.Qt.Checked if checked else QtCore.Qt.Unchecked)
        self.settle()

    def draw_curve(self, points_ras, view="Red", button=None):
        """Press Draw curve or another button, click at each point in a view, and right-click."""
        self.click(button or self.panel.correction.draw)
        curve = slicer.mrmlScene.GetNodeByID(self.app.logic.GetSelectionNode().GetActivePlaceNodeID())
        self._place(points_ras, view)
        return curve

    def click_edge(self, *points_ras, view="Red"):
        """Press Click on the edge, click at each point in a view, and right-click."""
        self.click(self.panel.correction.points)
        self._place(points_ras, view)

    def _place(self, points_ras, view):
        mouse = self.app.layout.mouse(view)
        for point in points_ras:
            # The point that follows the mouse is there for a while before the click places it.
            mouse.scroll_to(point)
            mouse.move(point)
            self.settle()
            mouse.click(point)
            self.settle()
        mouse.right_click()
        self.wait()

    def drag(self, start_ras, end_ras, view="Red"):
        mouse = self.app.layout.mouse(view)
        mouse.scroll_to(start_ras)
        mouse.move(start_ras)
        mouse.send("LeftButtonPress")
        for share in (0.3, 0.6, 1):
            mouse.move(start_ras + share * (end_ras - start_ras))
            self.settle()
        mouse.send("LeftButtonRelease")
        self.wait()

    def delete_point(self, point_ras, view="Red"):
        mouse = self.app.layout.mouse(view)
        mouse.scroll_to(point_ras)
        mouse.move(point_ras)
        mouse.press_delete()
        self.wait()
