"""The 3D Slicer module. Slicer loads this file at every start, so it imports nothing heavy."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleWidget

# A built package has the library beside this file. A checkout has it one folder up, where Slicer does not look.
# Either goes ahead of a copy from pip, which may be of another release.
_HOMES = [
    str(folder) for folder in Path(__file__).resolve().parents[:2] if (folder / "ProstateSegmentationLib").is_dir()
]
sys.path[:] = dict.fromkeys(_HOMES[:1] + sys.path)

from ProstateSegmentationSlicer import startup  # noqa: E402

from ProstateSegmentationLib.structures import RESEARCH_NOTICE, ZONE_NOTICE  # noqa: E402

#: The classes that import the library's numerical code, with the modules that hold them.
_LAZY = {"ProstateSegmentationLogic": "logic", "ProstateSegmentationTest": "selftest"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"ProstateSegmentationSlicer.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    """unittest finds the self-test by this list."""
    return [*globals(), *_LAZY]


class ProstateSegmentation(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "Prostate Segmentation"
        parent.categories = ["Segmentation"]
        # Slicer unloads these after this module, which calls Segment Editor as it is left.
        parent.dependencies = ["Markups", "Models", "SegmentEditor", "Segmentations", "Terminologies", "Volumes"]
        parent.contributors = ["The ProstateSegmentation contributors"]
        parent.helpText = (
            "<p>Outlines the prostate and its zones in T2 MR, and measures them. "
            "Choose the axial T2 volume and press Segment. To try it without a scan, press Load demo scan.</p>"
            f"<p>{ZONE_NOTICE}</p><p>{RESEARCH_NOTICE}</p>"
        )
        parent.acknowledgementText = (
            "The built-in library is derived from Prostate-3T (Litjens, Futterer and Huisman 2015) and the labels of "
            "the NCI-ISBI 2013 Challenge (Bloch et al. 2015), both from The Cancer Imaging Archive, CC BY 3.0."
        )

    def setup(self) -> None:
        """Called by Slicer once the modules that this one depends on are loaded."""
        terminology = self.resourcePath("ProstateSegmentation.term.json")
        slicer.modules.terminologies.logic().LoadTerminologyFromFile(terminology)
        startup.watch_scene()


class ProstateSegmentationWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from ProstateSegmentationSlicer.logic import ProstateSegmentationLogic
        from ProstateSegmentationSlicer.panel.panel import Panel

        super().setup()
        self.logic = ProstateSegmentationLogic()
        self.panel = Panel(self.logic, self.layout)

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self.panel.close()
