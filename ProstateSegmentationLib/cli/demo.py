"""`prostate-seg demo`: segment a synthetic scan."""

import argparse
from pathlib import Path

from ..errors import InputError
from . import options
from .terminal import progress_display, say, show, show_findings


def add_parser(subparsers: options.Subparsers) -> argparse.ArgumentParser:
    parser = options.add_command(subparsers, "demo", "make a synthetic scan, segment it and draw the result")
    parser.add_argument(
        "-o", "--output", metavar="DIR", type=Path, default=Path("prostate-demo"), help="default: %(default)s"
    )
    parser.set_defaults(run=run)
    return parser


def run(arguments: argparse.Namespace) -> None:
    from ..data.phantom import make_phantom
    from ..export.outputs import Outputs
    from ..export.overlay import write_overlay
    from ..io.writing import write_image
    from ..measurement.metrics import evaluate
    from ..pipeline.automatic import segment

    def path(name: str) -> Path:
        """The prefix keeps the demo from replacing a real result in the same folder."""
        return arguments.output / f"synthetic-{name}"

    if arguments.output.is_file():
        raise InputError(f"The output {arguments.output} is a file; give a folder.")
    say("This scan is synthetic: it is drawn from geometry and shows no patient.")
    phantom = make_phantom(shape=(20, 224, 224), spacing_mm=(3.5, 0.7, 0.7))
    with progress_display() as progress:
        result = segment(phantom.image, progress=progress)
    arguments.output.mkdir(parents=True, exist_ok=True)
    write_image(phantom.image, path("t2.nii.gz"))
    write_image(phantom.zones, path("truth.nii.gz"))
    outputs = Outputs(gland=path("gland.nii.gz"), zones=path("zones.nii.gz"), reports=(path("report.html"),))
    findings = outputs.write(result)
    write_overlay(result, path("overlay.png"))
    show_findings(findings)
    show(f"Dice with the synthetic scan's true outline: {evaluate(result.gland, phantom.gland)['dice']:.3f}")
    show(f"Open {path('overlay.png')} to see the outline, or {path('report.html')} for the report.")
