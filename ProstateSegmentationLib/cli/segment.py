"""`prostate-seg segment`: outline one scan."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from . import options
from .terminal import progress_display, say, show_result

if TYPE_CHECKING:
    from ..results.result import Result

_FILE_OUTPUTS = {
    "--zones": "zone labels: 1 peripheral, 2 transition",
    "--likelihood": "the likelihood of the gland, 0 to 1",
    "--surface": "a smooth surface (.stl)",
    "--dicom-seg": "a DICOM Segmentation (the scan must be DICOM)",
    "--rtstruct": "a DICOM RT Structure Set (the scan must be DICOM)",
}


def add_parser(subparsers: options.Subparsers) -> argparse.ArgumentParser:
    parser = options.add_command(subparsers, "segment", "outline the prostate in one T2 scan")
    parser.add_argument("scan", metavar="SCAN", type=Path, help="an image file or a DICOM folder")
    options.add_scan_options(parser)
    parser.add_argument(
        "--seed-curve",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="closed curves on the gland's edge (.mrk.json); may be repeated",
    )
    parser.add_argument("--psa", metavar="NG_PER_ML", help="serum PSA, for the PSA density")
    outputs = parser.add_argument_group("outputs")
    outputs.add_argument(
        "-o", "--output", metavar="GLAND", type=Path, required=True, help="the 0/1 mask (.nii.gz, .nrrd, .seg.nrrd ...)"
    )
    for option, text in _FILE_OUTPUTS.items():
        outputs.add_argument(option, metavar="FILE", type=Path, help=text)
    outputs.add_argument(
        "--report", metavar="FILE", type=Path, action="append", default=[], help=".json or .html; may be repeated"
    )
    outputs.add_argument("--case-name", metavar="TEXT", default="", help="a heading for the reports (default: none)")
    options.add_method_options(parser)
    parser.set_defaults(run=run)
    return parser


def segment_and_write(arguments: argparse.Namespace) -> "Result":
    """Check the request, segment, write every output and print the result."""
    parameters = options.read_parameters(arguments)

    from ..atlas.library import load_library
    from ..io.reading import read_scan
    from ..pipeline import segment
    from ..results.export import Outputs
    from ..results.measurements import check_psa

    psa = check_psa(arguments.psa)
    outputs = Outputs(
        gland=arguments.output,
        zones=arguments.zones,
        likelihood=arguments.likelihood,
        surface=arguments.surface,
        dicom_seg=arguments.dicom_seg,
        rtstruct=arguments.rtstruct,
        reports=tuple(arguments.report),
        psa=psa,
        case=arguments.case_name,
    )
    scan = read_scan(arguments.scan, series=arguments.series, frame=arguments.frame)
    outputs.check(scan, [path for path in (arguments.scan, arguments.library, *arguments.seed_curve) if path])
    library = load_library(arguments.library)
    chosen = library.only(arguments.atlases) if arguments.atlases else library
    if arguments.zones and not chosen.knows_zones:
        raise InputError("This library knows no zones; leave out --zones, or choose another library.")
    for note in scan.notes:
        say(note)
    with progress_display() as progress:
        result = segment(
            scan,
            library=library,
            parameters=parameters,
            seed_curves=arguments.seed_curve or None,
            atlases=arguments.atlases,
            progress=progress,
        )
        outputs.write(result)
    show_result(result, psa)
    return result


def run(arguments: argparse.Namespace) -> None:
    segment_and_write(arguments)
