"""What `segment` and `measure` share: one scan's corrections, lesions and outputs."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from . import options
from .terminal import say, show_findings

if TYPE_CHECKING:
    from ..export.findings import Findings
    from ..result.region import Region

_FILE_OUTPUTS = {
    "zones": "zone labels: 1 peripheral, 2 transition",
    "sectors": "the PI-RADS sector map, 1 to 38",
    "likelihood": "the likelihood of the gland, 0 to 1 (only from segment)",
    "surface": "a smooth surface (.stl), and one beside it for each lesion",
    "dicom_seg": "a DICOM Segmentation (the scan must be DICOM)",
    "rtstruct": "a DICOM RT Structure Set (the scan must be DICOM)",
    "dicom_sr": "a DICOM structured report, which refers to --dicom-seg if that is given (the scan must be DICOM)",
}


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
    parser.add_argument("--psa", metavar="NG_PER_ML", help="serum PSA, for the PSA density")

    group = parser.add_argument_group("corrections")
    repeated: dict[str, Any] = {"metavar": "FILE", "type": Path, "action": "append", "default": []}
    group.add_argument("--edge-points", help="points on the gland's edge (.mrk.json); may be repeated", **repeated)
    group.add_argument("--seed-curve", help="closed curves on its edge (.mrk.json); may be repeated", **repeated)
    for end, place in (("apex", "lowest"), ("base", "highest")):
        group.add_argument(f"--{end}-slice", metavar="N", type=_slice_number, help=f"its {place} slice, counted from 1")

    group = parser.add_argument_group("lesions")
    group.add_argument("--lesions", metavar="FILE", type=Path, help="a label file: each value or segment is one lesion")
    group.add_argument(
        "--categories", metavar="N,N", type=_categories, help="your PI-RADS category for each of them: 1 to 5, or none"
    )
    group.add_argument("--adc", metavar="FILE", type=Path, help="an ADC map (default: that of the DICOM study)")

    group = parser.add_argument_group("outputs")
    mask_help = "the 0/1 mask (.nii.gz, .nrrd, .seg.nrrd ...)"
    group.add_argument("-o", "--output", metavar="GLAND", type=Path, required=needs_mask, help=mask_help)
    for kind, text in _FILE_OUTPUTS.items():
        group.add_argument(f"--{kind.replace('_', '-')}", metavar="FILE", type=Path, help=text)
    group.add_argument(
        "--dicom-report",
        metavar="FOLDER",
        type=Path,
        help="the report's pages as DICOM images (the scan must be DICOM)",
    )
    group.add_argument("--report", help=".json, .html or .txt; may be repeated", **repeated)
    group.add_argument("--case-name", metavar="TEXT", default="", help="a heading for the reports (default: none)")


class Request:
    """A command line's scan, lesions, corrections and outputs, read before the work.

    Parameters
    ----------
    arguments
        Parsed with the options of `add_options`, a ``scan`` and a ``library``.
    outline
        The file of the gland's outline, if there is one already.
    """

    def __init__(self, arguments: argparse.Namespace, outline: Path | None = None) -> None:
        from ..export.outputs import Outputs
        from ..io.companions import drawn_on
        from ..io.reading import read_scan
        from ..measurement.lesions import read_lesions
        from ..result.adc import adc_for
        from ..result.psa import check_psa

        if arguments.categories and not arguments.lesions:
            raise InputError("--categories are those of the lesions in --lesions; give that too.")
        psa = check_psa(arguments.psa)
        marked = drawn_on(outline) or drawn_on(arguments.lesions)
        self.scan = read_scan(arguments.scan, series=arguments.series, frame=arguments.frame, drawn_on=marked)
        self.outputs = Outputs(
            gland=arguments.output,
            **{kind: getattr(arguments, kind) for kind in _FILE_OUTPUTS},
            dicom_report=arguments.dicom_report,
            reports=tuple(arguments.report),
            psa=psa,
            case=arguments.case_name,
            adc=arguments.adc and adc_for(self.scan, arguments.adc),
        )
        #: The keywords of `segment` and `refine`, for those that were given.
        self.corrections = self._corrections(arguments)
        self.lesions = read_lesions(arguments.lesions, self.scan, arguments.categories) if arguments.lesions else ()
        named = (arguments.scan, arguments.library, arguments.lesions, arguments.adc, outline)
        self._inputs = [*filter(None, named), *arguments.seed_curve, *arguments.edge_points]

    def _corrections(self, arguments: argparse.Namespace) -> dict[str, Any]:
        from ..imaging.grid import turning

        corrections = {"seed_curves": arguments.seed_curve, "edge_points": arguments.edge_points}
        corrections = {keyword: files for keyword, files in corrections.items() if files}
        image = self.scan.image
        count = image.GetSize()[2 - turning(image)[0][0]]
        for end in ("apex", "base"):
            if number := getattr(arguments, f"{end}_slice"):
                if number > count:
                    raise InputError(f"The scan has {count} slices; give --{end}-slice a number from 1 to {count}.")
                corrections[f"{end}_slice"] = number - 1
        return corrections

    def check(self, regions: "Sequence[Region]") -> None:
        """Refuse outputs that would fail for a result with these regions."""
        self.outputs.check(self.scan, self._inputs, regions)

    def show(self, findings: "Findings") -> None:
        """Print what was measured, and the files that the user did not name."""
        outputs = self.outputs
        show_findings(findings, reported=bool(outputs.reports or outputs.dicom_report or outputs.dicom_sr))
        for path in sorted({*outputs.paths(findings.result.regions)} - {*outputs.paths()}):
            say(f"Also wrote {path}")
        for path in outputs.leftovers(findings.result.regions):
            say(f"Warning: {path} is not of this export; do not send it with these files.")
        if findings.result.zones is None and (outputs.sectors or findings.lesions):
            from ..export.report.wording import sector_borders

            say(f"Note: {sector_borders(findings.result)}")
        if outputs.sectors and findings.result.is_cut_off and not findings.sector_doubts:
            from ..export.findings import PARTIAL_SECTORS

            say(f"Warning: {PARTIAL_SECTORS.message}")
        if outputs.adc and not findings.lesions:
            say("Note: --adc has no effect without a lesion.")
