"""The options that `segment` and `measure` share: one scan's corrections, lesions, prior and outputs."""

import argparse
from pathlib import Path
from typing import Any

from ..export.formats import OUTPUTS
from . import options

_FILES: dict[str, Any] = {"metavar": "FILE", "type": Path, "action": "append", "default": []}


def _slice_number(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a slice number, counted from 1")
    return int(text)


def _categories(text: str) -> list[int | None]:
    words = [word.strip() for word in text.split(",")]
    if not set(words) <= {*"12345", "none"}:
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of categories from 1 to 5, such as 4,none,3")
    return [None if word == "none" else int(word) for word in words]


def add_options(parser: argparse.ArgumentParser, *, needs_mask: bool) -> None:
    """Add every option but those of the method. ``needs_mask`` says whether ``-o`` is required."""
    options.add_scan_options(parser)
    options.add_labels_option(parser)
    parser.add_argument("--psa", metavar="NG_PER_ML", help="serum PSA, for the PSA density")
    parser.add_argument("--reader", metavar="NAME", help="who marked the lesions, or approves the outline")
    _add_corrections(parser.add_argument_group("corrections"))
    _add_lesions(parser.add_argument_group("lesions"))
    _add_prior(parser.add_argument_group("follow-up"))
    _add_outputs(parser.add_argument_group("outputs"), needs_mask)


def _add_corrections(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--edge-points", help="points on the gland's edge (.mrk.json); may be repeated", **_FILES)
    group.add_argument("--seed-curve", help="closed curves on its edge (.mrk.json); may be repeated", **_FILES)
    for end, place in (("apex", "lowest"), ("base", "highest")):
        group.add_argument(f"--{end}-slice", metavar="N", type=_slice_number, help=f"its {place} slice, counted from 1")


def _add_lesions(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--lesions", help="a label file, in which each body is one lesion; may be repeated", **_FILES)
    group.add_argument(
        "--categories",
        metavar="N,N",
        type=_categories,
        action="extend",
        help="your PI-RADS category for each of them: 1 to 5, or none",
    )
    group.add_argument(
        "--comment",
        nargs=2,
        metavar=("LESION", "TEXT"),
        action="append",
        default=[],
        help="your own words on the lesion of that name; may be repeated",
    )
    group.add_argument("--adc", metavar="FILE", type=Path, help="an ADC map (default: that of the DICOM study)")
    group.add_argument(
        "--adc-shift",
        nargs=3,
        metavar=("L", "P", "S"),
        type=options.number,
        help="move the map by so many mm, in place of the automatic fit; 0 0 0 leaves it as acquired",
    )


def _add_prior(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--prior", nargs=2, metavar=("SCAN", "OUTLINE"), type=Path, help="the patient's earlier scan and its outline"
    )
    group.add_argument("--prior-labels", metavar="MEANING", help="what that outline's values mean (default: --labels)")
    group.add_argument("--prior-series", metavar="UID", help="the series to read from the earlier study")
    group.add_argument("--prior-lesions", help="the earlier lesions, unless the outline holds them", **_FILES)
    group.add_argument("--prior-adc", metavar="FILE", type=Path, help="the earlier ADC map (default: its study's)")
    group.add_argument("--prior-psa", metavar="NG_PER_ML", help="the earlier PSA")
    group.add_argument("--same-patient", action="store_true", help="the scans are of one person, whatever their IDs")
    group.add_argument("--precise", metavar="N", type=int, choices=range(1, 6), help="your PRECISE score, 1 to 5")


def _add_outputs(group: argparse._ArgumentGroup, needs_mask: bool) -> None:
    for output in OUTPUTS.values():
        text = f"{output.help} (the scan must be DICOM)" if output.needs_dicom else output.help
        common: dict[str, Any] = {"metavar": output.metavar, "type": Path, "dest": output.keyword, "help": text}
        if output.keyword == "gland":
            group.add_argument("-o", output.option, required=needs_mask, **common)
        elif output.keyword == "reports":
            group.add_argument(output.option, action="append", default=[], **common)
        else:
            group.add_argument(output.option, **common)
    group.add_argument("--case-name", metavar="TEXT", default="", help="a heading for the reports (default: none)")
    group.add_argument(
        "--show-patient", action="store_true", help="print the patient's name and ID and the study's date on reports"
    )
