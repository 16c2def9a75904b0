"""What the user has chosen in the panel. It is stored in the scene, so it is saved and loaded with it."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import slicer

from ProstateSegmentationLib import InputError

from . import tasks
from .logic import ProstateSegmentationLogic
from .scene import attributes, typed_psa
from .scene.migration import FORMAT_KEYS
from .scene.nodes import Node
from .scene.outline import Outline

_LIBRARY, _OWN_LIBRARY = "ProstateSegmentation/Library", "ProstateSegmentation/OwnLibrary"
_FORMATS, _READER = "ProstateSegmentation/Formats", "ProstateSegmentation/Reader"


class Settings:
    """The PSA, the case name and the seed curves belong to the volume, so they never carry over to another patient."""

    def __init__(self, logic: ProstateSegmentationLogic) -> None:
        self._logic = logic

    @property
    def node(self) -> Node:
        return self._logic.getParameterNode()

    def get(self, name: str, default: Any = None) -> Any:
        text = self.node.GetParameter(name)
        return json.loads(text) if text else default

    def set(self, name: str, value: Any) -> None:
        self.node.SetParameter(name, json.dumps(value))

    @property
    def volume(self) -> Node:
        return self.node.GetNodeReference("volume")

    @property
    def outline(self) -> Outline | None:
        """The volume's chosen result, or else its latest. A volume whose file was not found has none to show."""
        found = self._logic.outlines(self.volume) if self.volume and self.volume.GetImageData() else []
        chosen = Outline(self.node.GetNodeReference("result"))
        return chosen if chosen in found else found[-1] if found else None

    @property
    def preselected(self) -> bool:
        """Whether the volume is only the panel's guess, which a better series of its study may replace."""
        return bool(self.get("preselected"))

    def choose(self, volume: Node, outline: Outline | None = None, *, preselected: bool = False) -> None:
        self.set("preselected", preselected)
        self.node.SetNodeReferenceID("volume", volume.GetID() if volume else None)
        self.node.SetNodeReferenceID("result", outline.segmentation.GetID() if outline else None)

    @property
    def library(self) -> str:
        """The library file, or "" for the built-in one. A new scene starts with the one last chosen."""
        return str(self.get("library", slicer.app.userSettings().value(_LIBRARY) or ""))

    @property
    def own_library(self) -> str:
        """The library file last chosen on this computer, even if the built-in one has been chosen since."""
        return str(slicer.app.userSettings().value(_OWN_LIBRARY) or "")

    def choose_library(self, path: str) -> None:
        if path != self.library:
            self.set("atlases", None)
        self.set("library", path)
        for key in (_LIBRARY, _OWN_LIBRARY) if path else (_LIBRARY,):
            slicer.app.userSettings().setValue(key, path)

    @property
    def formats(self) -> list[str]:
        """The formats to export. A new scene starts with those last chosen."""
        keys = self.get("formats", (slicer.app.userSettings().value(_FORMATS) or "report nrrd").split())
        return [FORMAT_KEYS.get(key, key) for key in keys]

    def choose_formats(self, kinds: list[str]) -> None:
        self.set("formats", kinds)
        slicer.app.userSettings().setValue(_FORMATS, " ".join(kinds))

    def method_options(self) -> dict[str, Any]:
        """The options of a run. The library in use is noted in the scene, whichever is chosen later."""
        self.set("library", self.library)
        return tasks.method_options(self.library, self.get("parameters"), self.get("atlases"))

    @property
    def psa(self) -> str:
        return typed_psa.text(self.volume) if self.volume else ""

    def set_psa(self, text: str) -> None:
        typed_psa.set_text(self.volume, text)
        if outline := self.outline:
            # The panel says why, if the result cannot be brought up to date.
            with suppress(InputError):
                outline.update()

    @property
    def reader(self) -> str:
        """The name that approvals carry. It is remembered on this computer, and not in the scene."""
        return str(slicer.app.userSettings().value(_READER) or "")

    def set_reader(self, name: str) -> None:
        slicer.app.userSettings().setValue(_READER, name.strip())

    @property
    def case(self) -> str:
        """The name on the reports."""
        return str(attributes.value(self.volume, "case") or "") if self.volume else ""

    def set_case(self, text: str) -> None:
        attributes.set_value(self.volume, "case", text.strip())

    @property
    def curves(self) -> list[Node]:
        """The result's curves or, until there is a result, those that are to guide Segment."""
        outline = self.outline
        return outline.curves if outline else attributes.all_linked(self.volume, "curve") if self.volume else []

    @property
    def drawn_curves(self) -> list[Node]:
        """The chosen curves, without any that the user has yet to start."""
        return [curve for curve in self.curves if curve.GetNumberOfDefinedControlPoints()]

    def choose_curves(self, curves: Iterable[Node]) -> None:
        if outline := self.outline:
            outline.choose_curves(list(curves))
        else:
            attributes.link_all(self.volume, "curve", curves)
