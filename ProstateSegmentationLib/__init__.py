"""Outline the prostate in T2 MR. Research software, not a medical device."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Names load at first use, so that `prostate-seg --help` and Slicer's start-up import nothing heavy.
_PUBLIC = {
    "InputError": "errors",
    "Parameters": "parameters",
    "Result": "results.result",
    "segment": "pipeline",
    "refine": "pipeline",
    "contour": "contouring",
    "Contour": "contouring",
    "ContourError": "levelset.evolution",
    "SvmDensity": "levelset.density",
    "evaluate": "results.metrics",
    "measure": "results.measurements",
    "Outputs": "results.export",
    "load_library": "atlas.library",
    "build_library": "atlas.building",
    "new_library": "atlas.editing",
    "add_atlas": "atlas.editing",
    "remove_atlases": "atlas.editing",
    "export_templates": "atlas.editing",
    "validate_library": "atlas.validation",
    "segment_folder": "batch",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_PUBLIC[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
