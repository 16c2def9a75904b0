"""`prostate-seg measure`: measure, correct, approve and export an outline from anywhere."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from . import case, options
from .terminal import progress_display, say

if TYPE_CHECKING:
    from ..result.case import Result


def add_parser(subparsers: options.Subparsers) -> argparse.ArgumentParser:
    parser = options.add_command(subparsers, "measure", "measure and export an outline that you already have")
    parser.add_argument("scan", metavar="SCAN", type=Path, help="an image file, or DICOM as a folder or a zip")
    parser.add_argument("outline", metavar="OUTLINE", type=Path, help="a label image, .seg.nrrd, DICOM SEG or RTSTRUCT")
    options.add_labels_option(parser)
    parser.add_argument("--approve", action="store_true", help="record that you have checked the outline")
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
    from ..measurement.lesions import joined
    from ..pipeline.refinement import refine
    from ..pipeline.supplied import from_outline
    from ..result.approval import approve

    request = case.Request(arguments, arguments.outline)
    result = from_outline(request.scan, arguments.outline, labels=arguments.labels)
    regions = joined(result.regions, request.lesions)
    request.check(regions)
    corrections = request.corrections
    check_corrections(
        Corrections(*map(corrections.get, ("seed_curves", "edge_points", "apex_slice", "base_slice"))),
        request.scan.image,
    )
    needs_zones = arguments.zones or arguments.sectors or any(region.structure.is_lesion for region in regions)
    library = load_library(arguments.library) if arguments.library or (needs_zones and result.zones is None) else None
    for note in request.scan.notes:
        say(note)
    with progress_display() as progress:
        if library and needs_zones and result.zones is None and (library.knows_zones or arguments.zones):
            result = from_outline(
                request.scan,
                arguments.outline,
                labels=arguments.labels,
                estimate_zones=True,
                library=library,
                progress=progress,
            )
        if corrections:
            result = refine(result, progress=progress, **corrections)
    if result.library:
        say(f"Note: {ESTIMATED_ZONES}")
    result = replace(result, regions=regions)
    if arguments.approve:
        result = approve(result)
    request.show(request.outputs.write(result))
    return result


def run(arguments: argparse.Namespace) -> None:
    measure_and_write(arguments)
