"""Outline the prostate in T2 MR. Research software, not a medical device."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .atlas.library import load_library as load_library
    from .batch import segment_folder as segment_folder
    from .comparison.change import compare as compare
    from .comparison.lesions import take_over_lesion as take_over_lesion
    from .comparison.lesions import with_pairing as with_pairing
    from .comparison.lesions import with_precise as with_precise
    from .comparison.prior import OtherPatientError as OtherPatientError
    from .comparison.prior import with_prior as with_prior
    from .contouring.contour import Contour as Contour
    from .contouring.contour import contour as contour
    from .corrections.corrections import Corrections as Corrections
    from .errors import InputError as InputError
    from .export.outputs import Outputs as Outputs
    from .export.overlay import write_overlay as write_overlay
    from .export.surfaces import surface as surface
    from .io.companions import aligned_companions as aligned_companions
    from .io.companions import aligned_high_b as aligned_high_b
    from .io.reading import Scan as Scan
    from .io.reading import read_scan as read_scan
    from .io.slice_names import slice_name as slice_name
    from .learning.building import build_library as build_library
    from .learning.editing import DuplicateScanError as DuplicateScanError
    from .learning.editing import add_atlas as add_atlas
    from .learning.editing import add_atlases as add_atlases
    from .learning.editing import export_templates as export_templates
    from .learning.editing import learn_library as learn_library
    from .learning.editing import new_library as new_library
    from .learning.editing import remove_atlases as remove_atlases
    from .learning.editing import set_atlas_note as set_atlas_note
    from .learning.validation import measure_gain as measure_gain
    from .learning.validation import validate_library as validate_library
    from .levelset.density import SvmDensity as SvmDensity
    from .levelset.evolution import ContourError as ContourError
    from .measurement.gland import measure as measure
    from .measurement.lesions import measure_lesions as measure_lesions
    from .measurement.metrics import evaluate as evaluate
    from .measurement.sectors import sector_map as sector_map
    from .parameters import Parameters as Parameters
    from .pipeline.automatic import segment as segment
    from .pipeline.level_set import LevelSetStep as LevelSetStep
    from .pipeline.level_set import level_set_steps as level_set_steps
    from .pipeline.level_set import with_level_set as with_level_set
    from .pipeline.refinement import refine as refine
    from .pipeline.refusion import fuse_again as fuse_again
    from .pipeline.supplied import from_outline as from_outline
    from .registration.series import find_shift as find_shift
    from .result.adc import with_adc as with_adc
    from .result.adc import with_adc_shift as with_adc_shift
    from .result.approval import approve as approve
    from .result.case import Result as Result
    from .result.editing import apply_corrections as apply_corrections
    from .result.editing import redo as redo
    from .result.editing import undo as undo
    from .result.editing import with_lesion_curves as with_lesion_curves
    from .result.editing import with_lines as with_lines
    from .result.editing import with_margin as with_margin
    from .result.editing import with_outline as with_outline
    from .result.editing import with_psa as with_psa
    from .result.lesions import with_lesions as with_lesions
    from .result.region import Region as Region
    from .result.stored import from_stored as from_stored
    from .result.stored import to_stored as to_stored

__version__ = "0.4.0"

# Names load at first use, so that `prostate-seg --help` and Slicer's start-up import nothing heavy.
_PUBLIC = {
    "InputError": "errors",
    "Parameters": "parameters",
    "Result": "result.case",
    "segment": "pipeline.automatic",
    "refine": "pipeline.refinement",
    "from_outline": "pipeline.supplied",
    "apply_corrections": "result.editing",
    "Corrections": "corrections.corrections",
    "contour": "contouring.contour",
    "Contour": "contouring.contour",
    "ContourError": "levelset.evolution",
    "SvmDensity": "levelset.density",
    "evaluate": "measurement.metrics",
    "measure": "measurement.gland",
    "approve": "result.approval",
    "Region": "result.region",
    "measure_lesions": "measurement.lesions",
    "sector_map": "measurement.sectors",
    "Outputs": "export.outputs",
    "undo": "result.editing",
    "redo": "result.editing",
    "with_outline": "result.editing",
    "with_lines": "result.editing",
    "with_lesion_curves": "result.editing",
    "with_margin": "result.editing",
    "with_psa": "result.editing",
    "with_adc": "result.adc",
    "to_stored": "result.stored",
    "from_stored": "result.stored",
    "read_scan": "io.reading",
    "Scan": "io.reading",
    "write_overlay": "export.overlay",
    "surface": "export.surfaces",
    "load_library": "atlas.library",
    "build_library": "learning.building",
    "new_library": "learning.editing",
    "add_atlas": "learning.editing",
    "remove_atlases": "learning.editing",
    "export_templates": "learning.editing",
    "add_atlases": "learning.editing",
    "learn_library": "learning.editing",
    "set_atlas_note": "learning.editing",
    "DuplicateScanError": "learning.editing",
    "measure_gain": "learning.validation",
    "validate_library": "learning.validation",
    "segment_folder": "batch",
    "slice_name": "io.slice_names",
    "with_adc_shift": "result.adc",
    "with_lesions": "result.lesions",
    "aligned_companions": "io.companions",
    "aligned_high_b": "io.companions",
    "find_shift": "registration.series",
    "level_set_steps": "pipeline.level_set",
    "with_level_set": "pipeline.level_set",
    "LevelSetStep": "pipeline.level_set",
    "fuse_again": "pipeline.refusion",
    "with_prior": "comparison.prior",
    "OtherPatientError": "comparison.prior",
    "compare": "comparison.change",
    "with_pairing": "comparison.lesions",
    "take_over_lesion": "comparison.lesions",
    "with_precise": "comparison.lesions",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> object:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_PUBLIC[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
