"""`prostate-seg segment`: outline one scan."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from . import case, options
from .terminal import progress_display

if TYPE_CHECKING:
    from ..result.case import Result


def add_parser(subparsers: options.Subparsers) -> argparse.ArgumentParser:
    parser = options.add_command(subparsers, "segment", "outline the prostate in one T2 scan")
    parser.add_argument("scan", metavar="SCAN", type=Path, help="an image file, or DICOM as a folder or a zip")
    case.add_options(parser, needs_mask=True)
    options.add_method_options(parser)
    group = parser.add_argument_group("the two papers")
    group.add_argument(
        "--level-set-seed",
        metavar="FILE",
        type=Path,
        action="append",
        help="a rough closed curve in or around the gland (.mrk.json), from which the level set grows",
    )
    group.add_argument(
        "--stages", metavar="FOLDER", type=Path, help="write each stage's map and each registered atlas there"
    )
    parser.set_defaults(run=run)
    return parser


def segment_and_write(arguments: argparse.Namespace) -> "Result":
    """Check the request, segment, write every output and print the result."""
    parameters = options.read_parameters(arguments)

    from ..atlas.library import load_library
    from ..pipeline.automatic import segment
    from ..pipeline.stage_maps import StageMaps
    from .request import Request

    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(load_library, arguments.library)
        request = Request(arguments)
    if arguments.stages and arguments.stages.is_file():
        raise InputError(f"{arguments.stages} is a file; give --stages a folder.")
    library = loading.result()
    chosen = library.only(arguments.atlases) if arguments.atlases else library
    if arguments.zones and not chosen.knows_zones:
        raise InputError("This library knows no zones; leave out --zones, or choose another library.")
    request.check(request.lesions)
    with progress_display() as progress:
        result = segment(
            request.scan,
            library=library,
            parameters=parameters,
            atlases=arguments.atlases,
            level_set_seed=arguments.level_set_seed,
            keep_stages=arguments.stages is not None,
            prior=request.prior,
            same_patient=arguments.same_patient,
            progress=progress,
            **request.corrections,
        )
        result = request.completed(result)
        if isinstance(result.stages, StageMaps):
            result.stages.write(arguments.stages)
    request.write(result)
    return result


def run(arguments: argparse.Namespace) -> None:
    segment_and_write(arguments)
