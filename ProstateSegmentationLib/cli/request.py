"""Carrying out the options that `segment` and `measure` share.

`comparison` is imported at need, since it would slow the start of every command.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..export.formats import OUTPUTS
from ..export.outputs import Outputs
from ..imaging.window import Window
from ..io.companions import drawn_on
from ..io.reading import read_scan
from ..pipeline.supplied import from_outline
from ..result.adc import adc_for, with_adc, with_adc_shift, with_study_adc
from ..result.approval import check_reader
from ..result.case import Result
from ..result.editing import with_psa
from ..result.lesions import read_lesions, with_lesions
from ..result.psa import check_psa
from ..result.region import Region
from .terminal import say, show_findings

#: Options that mean nothing without another.
_NEEDS = {
    "lesions": ("categories",),
    "prior": ("prior_labels", "prior_series", "prior_lesions", "prior_adc", "prior_psa", "same_patient", "precise"),
}


class Request:
    """A command line's scan, lesions, corrections, prior and outputs, read before the work.

    Parameters
    ----------
    arguments
        Parsed with the options of `case.add_options`, a ``scan`` and a ``library``.
    outline
        The file of the gland's outline, if there is one already.
    """

    def __init__(self, arguments: argparse.Namespace, outline: Path | None = None) -> None:
        _check_companions(arguments)
        self._arguments = arguments
        self._psa, self._reader = check_psa(arguments.psa), check_reader(arguments.reader)
        marked = drawn_on(outline) or next(filter(None, map(drawn_on, arguments.lesions)), set[str]())
        self.scan = read_scan(arguments.scan, series=arguments.series, frame=arguments.frame, drawn_on=marked)
        paths = {keyword: getattr(arguments, keyword) for keyword in OUTPUTS}
        self.outputs = Outputs(**paths, case=arguments.case_name, show_patient=arguments.show_patient)
        #: The keywords of `segment` and `refine`, for those that were given.
        self.corrections = self._corrections()
        self._adc = adc_for(self.scan, arguments.adc) if arguments.adc else None
        #: Where their files put them. They are aligned once there is a gland.
        self.lesions: tuple[Region, ...] = ()
        if arguments.lesions:
            labels = _lesion_labels(arguments.labels)
            self.lesions = read_lesions(arguments.lesions, self.scan, arguments.categories, labels)
        self.prior = _read_prior(arguments) if arguments.prior else None
        self._inputs = [*_named_paths(arguments), *(self.prior.scan.dicom_files if self.prior else ())]
        if self.prior:
            from ..comparison.prior import check_prior

            check_prior(self.scan, self.prior, arguments.same_patient)

    def _corrections(self) -> dict[str, Any]:
        arguments, count = self._arguments, Window(self.scan.image).whole.shape[0]
        corrections = {"seed_curves": arguments.seed_curve, "edge_points": arguments.edge_points}
        corrections = {keyword: files for keyword, files in corrections.items() if files}
        for end in ("apex", "base"):
            if number := getattr(arguments, f"{end}_slice"):
                if number > count:
                    raise InputError(f"The scan has {count} slices; give --{end}-slice a number from 1 to {count}.")
                corrections[f"{end}_slice"] = number - 1
        return corrections

    def check(self, regions: Sequence[Region]) -> None:
        """Refuse outputs or comments that would fail for a result with these regions, and say what was read."""
        self.outputs.check(self.scan, self._inputs, regions)
        names = [region.structure.name for region in regions if region.structure.is_lesion]
        for name, _ in self._arguments.comment:
            if name not in names:
                raise InputError(f"No lesion is named {name!r}; the lesions are: {', '.join(names) or 'none'}.")
        for note in self.scan.notes:
            say(note)

    def completed(self, result: Result) -> Result:
        """An outline with the PSA, the ADC map, the lesions and the reader's words."""
        arguments = self._arguments
        result = replace(with_psa(result, self._psa), named_reader=self._reader)
        if self._adc:
            result = with_adc(result, self._adc, shift_mm=arguments.adc_shift)
        elif arguments.adc_shift:
            result = with_adc_shift(result, arguments.adc_shift)
        if arguments.lesions:
            result = with_lesions(result, arguments.lesions, arguments.categories, _lesion_labels(arguments.labels))
        if arguments.precise and result.prior:
            from ..comparison.lesions import with_precise

            result = with_precise(result, arguments.precise)

        def commented(region: Region) -> Region:
            texts = [text for name, text in arguments.comment if name == region.structure.name]
            return replace(region, comment=" ".join(texts)) if texts else region

        return with_study_adc(replace(result, regions=tuple(map(commented, result.regions))))

    def write(self, result: Result) -> None:
        """Write the outputs. Print what was measured, and the files that the user did not name."""
        outputs = self.outputs
        findings = outputs.write(result, self._inputs)
        show_findings(findings, reported=bool(outputs.reports or outputs.dicom_report or outputs.dicom_sr))
        for path in sorted({*outputs.paths(findings.result.regions)} - {*outputs.paths()}):
            say(f"Also wrote {path}")
        for path in outputs.leftovers(findings.result.regions):
            say(f"Warning: {path} is not of this export; do not send it with these files.")
        if (self._adc or self._arguments.adc_shift) and not findings.lesions:
            say("Note: --adc and --adc-shift have no effect without a lesion.")


def _check_companions(arguments: argparse.Namespace) -> None:
    for needed, names in _NEEDS.items():
        for name in names:
            if getattr(arguments, name) and not getattr(arguments, needed):
                raise InputError(f"--{name.replace('_', '-')} belongs to --{needed}; give that too.")


def _lesion_labels(labels: str | None) -> str | None:
    """What ``--labels`` says of an outline does not hold for a file of lesions, unless it names them too."""
    return labels if labels and "lesion" in labels.lower() else None


def _named_paths(arguments: argparse.Namespace) -> list[Path]:
    """Every file or folder on the command line that is no output."""
    values = [value for name, value in vars(arguments).items() if name not in (*OUTPUTS, "stages")]
    flat = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return [item for item in flat if isinstance(item, Path)]


def _read_prior(arguments: argparse.Namespace) -> Result:
    scan, outline = arguments.prior
    labels = arguments.prior_labels or arguments.labels
    try:
        prior = with_psa(from_outline(scan, outline, labels=labels, series=arguments.prior_series), arguments.prior_psa)
        if arguments.prior_adc:
            prior = with_adc(prior, arguments.prior_adc)
        if arguments.prior_lesions:
            prior = with_lesions(prior, arguments.prior_lesions, labels=_lesion_labels(labels))
    except InputError as refusal:
        raise InputError(f"The prior cannot be used. {refusal}") from refusal
    return prior
