"""`prostate-seg segment`: outline one scan."""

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
    parser = options.add_command(subparsers, "segment", "outline the prostate in one T2 scan")
    parser.add_argument("scan", metavar="SCAN", type=Path, help="an image file, or DICOM as a folder or a zip")
    case.add_options(parser, needs_mask=True)
    options.add_method_options(parser)
    parser.set_defaults(run=run)
    return parser


def segment_and_write(arguments: argparse.Namespace) -> "Result":
    """Check the request, segment, write every output and print the result."""
    parameters = options.read_parameters(arguments)

    from ..atlas.library import load_library
    from ..pipeline.automatic import segment

    request = case.Request(arguments)
    request.check(request.lesions)
    library = load_library(arguments.library)
    chosen = library.only(arguments.atlases) if arguments.atlases else library
    if arguments.zones and not chosen.knows_zones:
        raise InputError("This library knows no zones; leave out --zones, or choose another library.")
    for note in request.scan.notes:
        say(note)
    with progress_display() as progress:
        result = segment(
            request.scan,
            library=library,
            parameters=parameters,
            atlases=arguments.atlases,
            progress=progress,
            **request.corrections,
        )
        result = replace(result, regions=request.lesions)
        findings = request.outputs.write(result)
    request.show(findings)
    return result


def run(arguments: argparse.Namespace) -> None:
    segment_and_write(arguments)
