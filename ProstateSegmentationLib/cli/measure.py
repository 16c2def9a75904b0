"""`prostate-seg measure`: measure, correct, approve and export an outline from anywhere."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from . import case, options
from .terminal import progress_display, say

if TYPE_CHECKING:
    from ..result.case import Result

_CORRECTIONS = ("seed_curves", "edge_points", "apex_slice", "base_slice")
#: The outline was changed in reading, or is most likely not the one that its user looked at.
_NOT_APPROVED = ("filled_slices", "misplaced", "zones_swapped")
_LOOK_FIRST = "write it without --approve, check it, and then approve that file."


def add_parser(subparsers: options.Subparsers) -> argparse.ArgumentParser:
    parser = options.add_command(subparsers, "measure", "measure and export an outline that you already have")
    parser.add_argument("scan", metavar="SCAN", type=Path, help="an image file, or DICOM as a folder or a zip")
    parser.add_argument("outline", metavar="OUTLINE", type=Path, help="a label image, .seg.nrrd, DICOM SEG or RTSTRUCT")
    parser.add_argument("--approve", action="store_true", help="record that you have checked the outline as given")
    case.add_options(parser, needs_mask=False)
    parser.add_argument(
        "--library", metavar="LIB", type=Path, help="estimates zones that the outline lacks (default: the built-in one)"
    )
    parser.set_defaults(run=run)
    return parser


def measure_and_write(arguments: argparse.Namespace) -> "Result":
    """Check the request, apply any corrections, write every output and print the result."""
    if arguments.likelihood:
        raise InputError("An outline from a file has no likelihood; leave out --likelihood, or use segment.")

    from ..atlas.library import load_library
    from ..corrections.corrections import Corrections
    from ..corrections.reshape import check_corrections
    from ..export.report.wording import ESTIMATED_ZONES
    from ..pipeline.refinement import refine
    from ..pipeline.supplied import from_outline, with_estimated_zones
    from ..result.approval import approve
    from ..result.lesions import joined
    from .request import Request

    request = Request(arguments, arguments.outline)
    corrections, library = request.corrections, load_library(arguments.library)
    if corrections and arguments.approve:
        raise InputError(f"Nobody has seen the corrected outline yet; {_LOOK_FIRST}")
    check_corrections(Corrections(*map(corrections.get, _CORRECTIONS)), request.scan.image)
    result = from_outline(request.scan, arguments.outline, labels=arguments.labels, library=library)
    regions = joined(result.regions, request.lesions)
    request.check(regions)
    if arguments.approve and (flag := next((flag for flag in result.flags if flag.code in _NOT_APPROVED), None)):
        raise InputError(f"{flag.message} --approve does not set that aside; approve it in the panel or in Python.")
    wants_zones = result.zones is None and (arguments.zones or arguments.sectors)
    if wants_zones and arguments.approve:
        raise InputError(f"The outline has no zones, and nobody has seen estimated ones yet; {_LOOK_FIRST}")
    uses_zones = (
        result.zones is None and any(region.structure.is_lesion for region in regions) and not arguments.approve
    )
    with progress_display() as progress:
        if (wants_zones or uses_zones) and (library.knows_zones or arguments.zones):
            result = with_estimated_zones(result, library, progress=progress)
            say(f"Note: {ESTIMATED_ZONES}")
        if corrections:
            result = refine(result, progress=progress, **corrections)
    if request.prior:
        from ..comparison.prior import with_prior

        result = with_prior(result, request.prior, arguments.same_patient)
    result = request.completed(result)
    if arguments.approve:
        result = approve(result)
    request.write(result)
    for flag in result.quality.cleared:
        say(f"Warning: Your approval set aside this doubt. {flag.message}")
    return result


def run(arguments: argparse.Namespace) -> None:
    measure_and_write(arguments)
