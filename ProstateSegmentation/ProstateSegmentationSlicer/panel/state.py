"""What the panel's sections share."""

from collections.abc import Callable
from typing import Any, Protocol

from ..logic import ProstateSegmentationLogic
from ..scene.outline import Outline
from ..settings import Settings
from .activity import Activity


class Section(Protocol):
    """One part of the panel. Its controls only write to the scene, from which `redraw` sets them."""

    widget: Any

    def redraw(self) -> None: ...


class PanelState:
    """The logic, the user's choices and the result on show.

    Calling ``changed`` asks for a redraw, and ``marks_changed`` for the outline to follow its points and curves.
    """

    def __init__(
        self, logic: ProstateSegmentationLogic, changed: Callable[[], None], marks_changed: Callable[[], None]
    ) -> None:
        self.logic, self.settings = logic, Settings(logic)
        self.changed, self.marks_changed = changed, marks_changed
        self.outline: Outline | None = None
        #: While the scene is replaced or the panel redrawn, a change in a control is not the user's choice.
        self.listening = False
        #: Whether this is the module on show.
        self.entered = False

    @property
    def idle(self) -> bool:
        return self.logic.worker.task is None

    def new_activity(self) -> Activity:
        return Activity(self.logic.worker, self.changed)

    def set(self, name: str, value: Any) -> None:
        """Store a choice that the user has made."""
        if self.listening:
            self.settings.set(name, value)
