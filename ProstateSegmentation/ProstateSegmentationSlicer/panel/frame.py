"""The panel's frame: a header and a footer that stay in sight, with a scrolling body between them."""

from collections.abc import Sequence

import qt

from .widgets import Widget, column, timer

#: The panel's least width, in digits of the user's font. Every row fits in it.
_WIDTH_DIGITS = 54
#: The body's least height, in lines of text.
_BODY_LINES = 4
#: Qt lays out nested widgets over several turns of the event loop.
_LAYOUT_MS = 20


class Frame:
    """Slicer sizes its module panel, and so the views, from the module's size hint. This one's ignores its content."""

    def __init__(self, header: Sequence[Widget], body: Sequence[Widget], footer: Sequence[Widget]) -> None:
        self._content = column(*body)
        self._content.layout().addStretch(1)
        self._content.layout().setContentsMargins(2, 2, 2, 2)
        self.body = qt.QScrollArea()
        self.body.setWidget(self._content)
        self.body.widgetResizable = True
        self.body.verticalScrollBarPolicy = qt.Qt.ScrollBarAlwaysOn
        self.body.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Ignored)
        self.widget = column(*header, self.body, *footer)
        self.widget.layout().setStretchFactor(self.body, 1)
        self.widget.layout().setContentsMargins(4, 0, 2, 4)
        self.widget.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Expanding)
        font = self.widget.fontMetrics()
        self.widget.minimumWidth = font.horizontalAdvance("0" * _WIDTH_DIGITS)
        self.body.minimumHeight = _BODY_LINES * font.height()
        self._wanted: Widget = None
        self.scroll_timer = timer(self._scroll)

    def reveal(self, widget: Widget) -> None:
        """Once the body is laid out, scroll as little as shows a widget in it, or as much of its top as fits."""
        self._wanted = widget
        self.scroll_timer.start(_LAYOUT_MS)

    def scroll_to_top(self) -> None:
        self.reveal(self._content)

    def _scroll(self) -> None:
        if self._wanted.visible and self._content.isAncestorOf(self._wanted):
            bar, top = self.body.verticalScrollBar(), self._wanted.mapTo(self._content, qt.QPoint(0, 0)).y()
            bar.value = min(top, max(bar.value, top + self._wanted.height - self.body.viewport().height))
