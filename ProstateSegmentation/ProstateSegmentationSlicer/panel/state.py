"""What the panel's sections share."""

from collections.abc import Callable
from typing import Any

from ..logic import ProstateSegmentationLogic
from ..scene.outline import Outline
from ..settings import Settings
from .activity import Activity


class PanelState:
    """The logic, the user's choices and the result on show. Calling ``changed`` asks for a redraw."""

    def __init__(self, logic: ProstateSegmentationLogic, changed: Callable[[], None]) -> None:
        self.logic, self.settings, self.changed = logic, Settings(logic), changed
        self.outline: Outline | None = None
        #: While the scene is replaced or the panel redrawn, a change in a control is not the user's choice.
        self.listening = False

    @property
    def idle(self) -> bool:
        return self.logic.worker.task is None

    def new_activity(self) -> Activity:
        return Activity(self.logic.worker, self.changed)

    def set(self, name: str, value: Any) -> None:
        """Keep a choice that the user has made."""
        if self.listening:
            self.settings.set(name, value)
