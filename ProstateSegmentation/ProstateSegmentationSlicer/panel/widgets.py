"""Small builders for the panel's controls.

Slicer's Qt binding is PythonQt: Qt's properties are plain attributes, and signals are named by their signature.
Nothing here has a style sheet, which would keep its colours when the user changes the theme.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import ctk
import qt
import slicer

Widget = Any
#: Red, green, blue and opacity. Translucent, so that the text stays readable in the light and the dark theme.
TINTS = {
    "plain": (128, 128, 128, 40),
    "good": (60, 170, 90, 60),
    "warning": (255, 170, 0, 70),
    "error": (230, 60, 50, 60),
}
_TINT_MARGIN = _SPACING = 4


def label(text: str = "", *, wrap: bool = True) -> Widget:
    """Plain text, since it may hold names that the user chose."""
    widget = qt.QLabel(text)
    widget.textFormat = qt.Qt.PlainText
    widget.wordWrap = wrap
    if wrap:
        # Otherwise one long word, such as a UID, widens every row.
        widget.minimumWidth = 1
    return widget


def faint(widget: Widget) -> Widget:
    """Set a label that matters less in smaller type. The themes' greyed text is too faint to read."""
    emphasise(widget, False, scale=0.9)
    return widget


def say(widget: Widget, text: str, tint: str = "") -> None:
    """Set a label's text and tint, and hide it if there is nothing to say."""
    widget.text, widget.visible = text, bool(text)
    palette = qt.QPalette()
    if tint:
        palette.setColor(qt.QPalette.Window, qt.QColor(*TINTS[tint]))
    widget.palette, widget.autoFillBackground = palette, bool(tint)
    widget.margin = _TINT_MARGIN if tint else 0


def button(text: str, tip: str, pressed: Callable[[], object]) -> Widget:
    widget = qt.QPushButton(text)
    widget.toolTip = tip
    widget.connect("clicked()", pressed)
    return widget


def main_button(text: str, tip: str, pressed: Callable[[], object]) -> Widget:
    """A button for one of the steps that every case takes."""
    widget = button(text, tip, pressed)
    widget.minimumHeight = 32
    return widget


def emphasise(widget: Widget, is_next: bool, scale: float = 1) -> None:
    """Set a button in bold if it is the next step, or a label in bold and ``scale`` times the usual size."""
    font = qt.QFont()
    font.setBold(is_next)
    if scale != 1:
        font.setPointSizeF(scale * font.pointSizeF())
    widget.font = font


def combo_box(tip: str, picked: Callable[[int], object] | None = None) -> Widget:
    """``picked`` gets the index of the user's choice. The box is no wider for a long item."""
    widget = qt.QComboBox()
    widget.toolTip = tip
    widget.sizeAdjustPolicy = qt.QComboBox.AdjustToMinimumContentsLengthWithIcon
    widget.minimumContentsLength = 8
    if picked:
        widget.connect("activated(int)", picked)
    return widget


def check_box(text: str, tip: str, clicked: Callable[[bool], object]) -> Widget:
    widget = qt.QCheckBox(text)
    widget.toolTip = tip
    widget.connect("clicked(bool)", clicked)
    return widget


def line_edit(placeholder: str, tip: str, typed: Callable[[str], object]) -> Widget:
    """Reports each keystroke, because on macOS pressing a button does not end the editing."""
    widget = qt.QLineEdit()
    widget.placeholderText, widget.toolTip = placeholder, tip
    widget.connect("textEdited(QString)", typed)
    return widget


def set_text(edit: Widget, text: str) -> None:
    """Leaves the cursor where it is while the user types."""
    if edit.text.strip() != text.strip():
        edit.text = text


def set_items(box: Widget, items: Sequence[str], current: int) -> None:
    if [box.itemText(index) for index in range(box.count)] != list(items):
        box.clear()
        box.addItems(list(items))
    box.currentIndex = current


def agreed(question: str, title: str) -> bool:
    """Ask for OK or Cancel, in plain text."""
    return bool(slicer.util.confirmOkCancelDisplay(question, title, textFormat=qt.Qt.PlainText))


def timer(action: Callable[[], object]) -> Any:
    """Acts once after each start."""
    clock = qt.QTimer()
    clock.setSingleShot(True)
    clock.connect("timeout()", action)
    return clock


def _group(layout_class: Any, widgets: Sequence[Widget]) -> Widget:
    group = qt.QWidget()
    layout = layout_class(group)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(_SPACING)
    for widget in widgets:
        layout.addWidget(widget)
    return group


def row(*widgets: Widget, stretch: Widget = None) -> Widget:
    group = _group(qt.QHBoxLayout, widgets)
    if stretch is not None:
        group.layout().setStretchFactor(stretch, 1)
    return group


def column(*widgets: Widget) -> Widget:
    return _group(qt.QVBoxLayout, widgets)


def grid(widgets: Sequence[Widget], columns: int) -> Widget:
    group = _group(qt.QGridLayout, ())
    for index, widget in enumerate(widgets):
        group.layout().addWidget(widget, *divmod(index, columns))
    return group


def form(*rows: tuple[Widget, Widget]) -> Widget:
    group = _group(qt.QFormLayout, ())
    # The default on macOS keeps fields at their smallest size.
    group.layout().fieldGrowthPolicy = qt.QFormLayout.AllNonFixedFieldsGrow
    for name, field in rows:
        group.layout().addRow(name, field)
    return group


def section(title: str, *widgets: Widget, collapsed: bool = True) -> Widget:
    """The controls sit in a widget of their own, since a collapsible button shows and hides its direct children."""
    frame = ctk.ctkCollapsibleButton()
    frame.text, frame.collapsedHeight = title, 0
    layout = qt.QVBoxLayout(frame)
    layout.setContentsMargins(_SPACING, _SPACING, _SPACING, _SPACING)
    layout.addWidget(column(*widgets))
    frame.collapsed = collapsed
    return frame


class Table:
    """Rows of text, each with a key.

    With ``toggled``, each row has a check box, and it gets the checked keys after the user's click. ``picked`` gets
    the key of a row that the user selects, or clicks again.
    """

    def __init__(
        self,
        headings: Sequence[str],
        height: int,
        toggled: Callable[[list[str]], object] | None = None,
        picked: Callable[[str], object] | None = None,
    ) -> None:
        self.widget = qt.QTreeWidget()
        self.widget.setHeaderLabels(list(headings))
        self.widget.rootIsDecorated, self.widget.headerHidden = False, len(headings) == 1
        self.widget.setFixedHeight(height)
        self._keys: list[str] = []
        self._has_boxes = bool(toggled)
        if toggled:
            self.widget.connect(
                "itemChanged(QTreeWidgetItem*,int)", lambda: toggled(self._keys_where(self._is_checked))
            )
        if picked:
            for signal in ("itemSelectionChanged()", "itemClicked(QTreeWidgetItem*,int)"):
                self.widget.connect(signal, lambda: [picked(key) for key in self.selected])

    @property
    def selected(self) -> list[str]:
        return self._keys_where(lambda item: item.isSelected())

    def select(self, key: str) -> None:
        self.widget.blockSignals(True)
        for index, other in enumerate(self._keys):
            self.widget.topLevelItem(index).setSelected(other == key)
        self.widget.blockSignals(False)

    def fill(self, rows: Mapping[str, Sequence[str]], checked: Sequence[str] = ()) -> None:
        self.widget.blockSignals(True)
        if list(rows) != self._keys:
            self._keys = list(rows)
            self.widget.clear()
            for _ in rows:
                self.widget.addTopLevelItem(qt.QTreeWidgetItem())
        for index, (key, cells) in enumerate(rows.items()):
            item = self.widget.topLevelItem(index)
            if self._has_boxes:
                item.setCheckState(0, qt.Qt.Checked if key in checked else qt.Qt.Unchecked)
            for place, cell in enumerate(cells):
                item.setText(place, cell)
        for place in range(self.widget.columnCount - 1):
            self.widget.resizeColumnToContents(place)
        self.widget.blockSignals(False)

    @staticmethod
    def _is_checked(item: Any) -> bool:
        return bool(item.checkState(0) == qt.Qt.Checked)

    def _keys_where(self, test: Callable[[Any], bool]) -> list[str]:
        return [key for index, key in enumerate(self._keys) if test(self.widget.topLevelItem(index))]
