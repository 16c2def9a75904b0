"""Somebody at the real Slicer's window, on a laptop's screen."""

import time

import ctk
import numpy as np
import qt
import slicer

from . import events

LAPTOP = (1366, 768)
#: Slicer says this whenever it loads a scene whose views are turned to an oblique volume.
_SLICERS_OWN = ("invalid orientation preset name: Reformat",)


class User:
    def __init__(self, folder):
        self.folder, self.window = folder, slicer.util.mainWindow()
        self._log = slicer.app.errorLogModel()
        self._errors = []
        assert self._log.connect("entryAdded(ctkErrorLogLevel::LogLevel)", self._note)
        #: A function for each dialog to come; and what went wrong with dialogs.
        self._answers, self._surprises, self._answering = [], [], None
        self._dialog_timer = qt.QTimer()
        self._dialog_timer.connect("timeout()", self._answer)
        self._dialog_timer.start(100)
        qt.QCoreApplication.setAttribute(qt.Qt.AA_DontUseNativeDialogs)
        # Slicer logs an empty line as it starts, which turns its error icon red until the log is looked at.
        for is_open in (True, False):
            slicer.util.setErrorLogVisible(is_open)
        self.open_module()
        self.resize(*LAPTOP)

    def open_module(self):
        slicer.util.selectModule("ProstateSegmentation")
        widget = slicer.util.getModuleWidget("ProstateSegmentation")
        self.panel, self.logic = widget.panel, widget.logic
        self.wait()

    def resize(self, width, height):
        self.window.showNormal()
        self.window.setGeometry(0, 0, width, height)
        self.size = width, height
        self.pause(200)

    def pause(self, milliseconds):
        loop = qt.QEventLoop()
        qt.QTimer.singleShot(milliseconds, loop.quit)
        loop.exec_()

    def wait_until(self, condition, seconds=300):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "the panel never reached the expected state"
            self.pause(10)

    def wait(self):
        """Until the worker is idle and the panel has caught up. Then `check`."""
        self.pause(30)
        self.wait_until(lambda: self.panel.idle and self.panel.caught_up)
        self.pause(30)
        self.check()

    def check(self):
        """Fail if Slicer has logged an error, or shown a dialog that nobody expected."""
        errors = [text for text in self._errors if text.strip() and not any(known in text for known in _SLICERS_OWN)]
        assert not errors, "Slicer logged:\n" + "\n".join(errors)
        assert not self._surprises, self._surprises

    def _note(self, level):
        if level >= ctk.ctkErrorLogLevel.Error:
            self._errors.append(self._log.logEntryDescription(self._log.logEntryCount() - 1))

    def describe(self):
        """The text that the panel shows."""
        labels = self.panel.frame.widget.findChildren("QLabel")
        return "\n".join(f"  | {label.text}" for label in labels if label.visible and label.text)

    def screenshot(self, name):
        self.pause(100)
        slicer.util.forceRenderAllViews()
        path = self.folder / f"{name}.png"
        ctk.ctkWidgetsUtils.grabWidget(self.window).save(str(path))
        return path

    def is_in_sight(self, widget):
        """Whether all of a widget is on the screen."""
        seen = widget.visibleRegion().boundingRect()
        return widget.visible and (seen.width(), seen.height()) == (widget.width, widget.height)

    def reach(self, control):
        """Open the section that holds a control, and scroll to it. Returns a point on it."""
        parent = control
        while (parent := parent.parentWidget()) is not None:
            if parent.inherits("ctkCollapsibleButton") and parent.collapsed:
                events.click(parent, self._scroll_to(parent))
                self.wait()
        assert control.visible, "the control is hidden"
        assert control.enabled, "the control is greyed out"
        return self._scroll_to(control)

    def _scroll_to(self, control):
        point, parent = qt.QPoint(10, min(control.height // 2, 10)), control
        while (parent := parent.parentWidget()) is not None:
            if parent.inherits("QScrollArea"):
                inside = control.mapTo(parent.widget(), point)
                parent.ensureVisible(inside.x(), inside.y(), 0, 20)
        self.pause(10)
        return point

    def click(self, control, *answers):
        """Each of ``answers`` is called with a dialog that the click opens."""
        point = self.reach(control)
        self._answers[:] = answers
        events.click(control, point)

    def press(self, control, *answers):
        """Click, and wait for the work that it starts."""
        self.click(control, *answers)
        self.wait()

    def type(self, control, text):
        self.click(control)
        control.selectAll()
        events.key(control, qt.Qt.Key_Delete)
        for character in text:
            events.key(control, ord(character.upper()), text=character)
        self.wait()

    def pick(self, box, text):
        """Open a combo box's list, go to the item that begins with a text, and press Enter."""
        self.reach(box)
        index = box.findText(text, qt.Qt.MatchStartsWith)
        assert index >= 0, f"{text} is not among {[box.itemText(index) for index in range(box.count)]}"
        box.showPopup()
        box.view().setCurrentIndex(box.model().index(index, 0, box.rootModelIndex()))
        events.key(box.view(), qt.Qt.Key_Return)
        assert box.currentIndex == index
        self.wait()

    def key(self, code, modifiers=qt.Qt.NoModifier, *answers):
        """Press a key with the focus in the axial view."""
        self._answers[:] = answers
        self.window.activateWindow()
        self.wait_until(lambda: self.window.isActiveWindow, 10)
        self.view("Red").setFocus()
        events.key(self.view("Red"), code, modifiers)
        self.wait()

    def _answer(self):
        dialog = qt.QApplication.activeModalWidget()
        if dialog is None or dialog == self._answering or dialog.inherits("QProgressDialog"):
            return
        self._answering = dialog
        try:
            assert self._answers, f"Nobody expected the dialog {dialog.windowTitle} {getattr(dialog, 'text', '')}"
            self._answers.pop(0)(dialog)
        except Exception as error:
            self._surprises.append(error)
            dialog.reject()
        self._answering = None

    def view(self, name):
        return slicer.app.layoutManager().sliceWidget(name).sliceView()

    def slice_node(self, name):
        return self.view(name).mrmlSliceNode()

    def scroll_to(self, point_ras, view="Red"):
        self.slice_node(view).JumpSliceByOffsetting(*point_ras)

    def pixel(self, point_ras, view="Red"):
        """Where a point lies in a view."""
        to_ras = slicer.util.arrayFromVTKMatrix(self.slice_node(view).GetXYToRAS())
        x, y = np.linalg.solve(to_ras, [*point_ras, 1])[:2] / self.view(view).devicePixelRatioF()
        point = qt.QPoint(round(x), self.view(view).height - 1 - round(y))
        assert self.view(view).rect.contains(point), "the point is outside the view"
        return point

    def click_at(self, point_ras, view="Red", button=events.LEFT):
        self.scroll_to(point_ras, view)
        events.move(self.view(view), self.pixel(point_ras, view))
        self.pause(10)
        events.click(self.view(view), self.pixel(point_ras, view), button)

    def place(self, button, points_ras, view="Red"):
        """Press a button that starts placing, click at each point in a view, and right-click."""
        self.press(button)
        for point in points_ras:
            self.click_at(point, view)
            self.wait()
        events.click(self.view(view), qt.QPoint(20, 20), events.RIGHT)
        self.wait()

    def drag(self, start_ras, end_ras, view="Red"):
        widget = self.view(view)
        # A brush takes its shape when the pointer first enters a view, and Slicer logs an error if it is drawn earlier.
        events.move(widget, widget.rect.center())
        self.scroll_to(start_ras, view)
        events.move(widget, self.pixel(start_ras, view))
        self.pause(30)
        events.press(widget, self.pixel(start_ras, view))
        for point in np.linspace(start_ras, end_ras, 5):
            events.move(widget, self.pixel(point, view), events.LEFT)
            self.pause(10)
        events.release(widget, self.pixel(end_ras, view))
        self.wait()


def accept(dialog):
    """Press OK."""
    button = dialog.findChild("QDialogButtonBox").button(qt.QDialogButtonBox.Ok)
    events.click(button, button.rect.center())


def choose(path):
    """An answer to a file dialog."""

    def answer(dialog):
        dialog.findChild("QLineEdit", "fileNameEdit").text = str(path)
        dialog.accept()

    return answer
