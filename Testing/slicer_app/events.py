"""Mouse and key events, sent to a window so that Qt itself finds the widget under the pointer or with the focus."""

import qt

LEFT, RIGHT = qt.Qt.LeftButton, qt.Qt.RightButton


def _mouse(widget, kind, point, button, held):
    window = widget.window()
    local, on_screen = qt.QPointF(widget.mapTo(window, point)), qt.QPointF(widget.mapToGlobal(point))
    event = qt.QMouseEvent(kind, local, local, on_screen, button, held, qt.Qt.NoModifier)
    qt.QApplication.sendEvent(window.windowHandle(), event)


def move(widget, point, held=qt.Qt.NoButton):
    _mouse(widget, qt.QEvent.MouseMove, point, qt.Qt.NoButton, held)


def press(widget, point, button=LEFT):
    _mouse(widget, qt.QEvent.MouseButtonPress, point, button, button)


def release(widget, point, button=LEFT):
    _mouse(widget, qt.QEvent.MouseButtonRelease, point, button, qt.Qt.NoButton)


def click(widget, point, button=LEFT):
    move(widget, point)
    press(widget, point, button)
    release(widget, point, button)


def key(widget, code, modifiers=qt.Qt.NoModifier, text=""):
    for kind in (qt.QEvent.KeyPress, qt.QEvent.KeyRelease):
        qt.QApplication.sendEvent(widget, qt.QKeyEvent(kind, code, modifiers, text))
