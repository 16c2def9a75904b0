"""`prostate-seg evaluate`: compare a mask with a reference."""

import argparse
import json
from pathlib import Path

from . import options
from .terminal import show


def add_parser(subparsers: options.Subparsers) -> argparse.ArgumentParser:
    parser = options.add_command(subparsers, "evaluate", "print Dice and surface distances to a reference, as JSON")
    parser.add_argument("result", metavar="RESULT", type=Path, help="the outline to judge")
    parser.add_argument("reference", metavar="REFERENCE", type=Path, help="the true outline, in any label format")
    options.add_labels_option(parser)
    parser.set_defaults(run=run)
    return parser


def run(arguments: argparse.Namespace) -> None:
    from ..measurement.metrics import evaluate

    show(json.dumps(evaluate(arguments.result, arguments.reference, arguments.labels), indent=2))
