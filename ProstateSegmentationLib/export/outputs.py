"""Checking the requested output files before the work, and writing them together after it."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .._shared.files import PathLike, check_writable, replacing
from ..errors import Flag, InputError
from ..io.dicom.files import on_disk
from ..io.formats import suffix
from ..io.reading import Scan
from ..io.writing import check_image_path, check_output_path
from ..result.adc import AdcSource, with_adc
from ..result.approval import with_approval
from ..result.case import Result
from ..result.editing import reconcile, with_psa
from ..result.psa import check_psa
from ..result.region import Region
from ..structures import structure_named
from .dicom.source import check_names, check_source, holds_a_scan
from .findings import Findings
from .formats import OUTPUTS, check_formats, paths_for
from .report import Report
from .segnrrd import SEGMENTATION
from .writer import IMAGES, OutputFile, Writer

Paths = PathLike | Sequence[PathLike] | None

_SUFFIXES = {"surface": (".stl",), "reports": (".pdf", ".json", ".html", ".txt", ".htm")}
#: DICOM files may have any name but those of the other files around a scan.
_NOT_DICOM = (".raw", ".zraw", ".img", ".gz", ".atlas", *_SUFFIXES["surface"], *_SUFFIXES["reports"])
_LONGEST_NAME = 32
_LACKING = {
    "zones": "This result has no zones; leave out that output, or use a library whose atlases have zones.",
    "likelihood": "Only an outline that was just segmented has a likelihood; leave out that output.",
}
_WITHDRAWN = Flag(
    "approval_withdrawn",
    "This export has another PSA or ADC map than the reader approved, so it is not approved. Check it, and approve "
    "the result with them in it.",
)


@dataclass(frozen=True)
class Outputs:
    """Where each output goes. Those left as None are not written, and each file may be asked for in several formats.

    A result's lesions and other regions go into every ``.seg.nrrd`` of the gland or the zones, every DICOM object and
    every report. Beside an STL or a plain mask, each gets a file of its own, such as ``gland-Lesion_1.nii.gz``.

    Parameters
    ----------
    gland, zones, sectors
        Label images on the scan's grid. They become Slicer segmentations if their names end in ``.seg.nrrd``.
    likelihood
        An image of the gland's likelihood.
    surface
        An STL file.
    dicom_seg, rtstruct, dicom_sr
        DICOM files that refer to the scan's series. The SR refers to the SEG too if both are written together.
    dicom_report
        A folder for the report's pages as DICOM images. They replace the pages of an earlier export, and no other file.
    reports
        PDF, HTML, text or JSON files, by suffix.
    psa
        In ng/mL, as `with_psa` gives it to the result. It keeps the approval of a result that has none.
    case
        A heading for the reports, which otherwise name no patient.
    adc
        An ADC map for the lesions, as `with_adc` gives it to the result.
    show_patient
        Whether the reports give a DICOM scan's patient's name and ID, and the study's date.
    """

    gland: Paths = None
    zones: Paths = None
    likelihood: Paths = None
    surface: Paths = None
    dicom_seg: Paths = None
    rtstruct: Paths = None
    reports: Paths = ()
    psa: float | None = None
    case: str = ""
    sectors: Paths = None
    dicom_sr: Paths = None
    dicom_report: Paths = None
    adc: AdcSource | None = None
    show_patient: bool = False

    @classmethod
    def in_folder(
        cls, formats: Iterable[str], folder: PathLike, stem: str = "", *, has_zones: bool = True, **options: Any
    ) -> "Outputs":
        """The outputs that write some formats into a folder. The arguments are those of `formats.paths_for`."""
        paths = paths_for(check_formats(formats), Path(folder), stem, has_zones=has_zones)
        files: dict[str, Any] = {keyword: some[0] if len(some) == 1 else tuple(some) for keyword, some in paths.items()}
        return cls(**files, **options)

    def paths(self, regions: Sequence[Region] = ()) -> list[Path]:
        """Every file that is written for a result with these regions, but for those in ``dicom_report``."""
        return [file.path for file in self._files(regions)]

    def pages(self) -> list[Path]:
        """The report's pages that are in ``dicom_report`` now, in order."""
        if not self.dicom_report:
            return []
        from .dicom.capture import own_pages

        return [page for folder in self._named("dicom_report") for page in own_pages(folder)]

    def leftovers(self, regions: Sequence[Region] = ()) -> list[Path]:
        """Files named as a lesion's own beside the outputs, which a result with these regions does not write.

        An earlier export left them, perhaps another patient's. They are never deleted, as a user may have edited them.
        """
        found = set()
        for _, stem, folder, ending in self._with_region_files():
            for path in folder.glob(f"{glob.escape(stem)}-*{ending}"):
                if structure_named(path.name[len(stem) :].removesuffix(ending)).is_lesion:
                    found.add(path)
        return sorted(found - {*self.paths(regions)})

    def check(self, scan: Scan, inputs: Iterable[PathLike] = (), regions: Sequence[Region] = ()) -> None:
        """Refuse whatever would fail or destroy an input.

        Parameters
        ----------
        scan
            Its DICOM files count among the inputs, as does ``adc``.
        inputs
            Files that no output may replace.
        regions
            Those that the result will have, for their names and their own files.
        """
        check_psa(self.psa)
        adc = [self.adc] if isinstance(self.adc, str | Path) else []
        protected = [path for path in map(Path, (*inputs, *adc, *map(on_disk, scan.dicom_files))) if path.is_file()]
        folders = [OutputFile("dicom_report", path) for path in self._named("dicom_report")]
        taken = set()
        for keyword, path, _ in (*self._files(regions), *folders):
            try:
                if path.exists() and any(path.samefile(other) for other in protected):
                    raise InputError(f"The output {path} is one of the inputs; give it another name.")
                _check_path(keyword, path)
            except OSError as error:
                raise InputError(f"Cannot write {path} ({error.strerror}); choose another name.") from error
            # Windows and macOS take names that differ in case alone for one file.
            name = str(path.resolve()).casefold()
            if name in taken:
                raise InputError(f"Two outputs are both named {path}; give each its own name.")
            taken.add(name)
        if any(output.needs_dicom and getattr(self, keyword) for keyword, output in OUTPUTS.items()):
            check_source(scan)
            check_names([region.structure.name for region in regions if not region.is_empty])
        if self.dicom_sr and not find_spec("highdicom"):
            raise InputError("A structured report needs the package highdicom; install it, or leave out that output.")
        for folder in folders:
            from .dicom.capture import check_folder

            check_folder(folder.path, self.paths(regions))

    def write(self, result: Result | Findings, inputs: Iterable[PathLike] = ()) -> Findings:
        """Write every file under a scratch name, and put them in place only once all are whole.

        Parameters
        ----------
        result
            An empty region of it is left out. The findings of an earlier export of it save measuring it again.
        inputs
            As for `check`.

        Returns
        -------
        Findings
            What was measured, with the ``warnings`` to show.
        """
        edited, is_withdrawn = self._edited(result.result if isinstance(result, Findings) else result)
        if isinstance(result, Findings) and edited is result.result:
            findings = result.headed(self.case, self.show_patient)
        else:
            findings = Findings(edited, case=self.case, show_patient=self.show_patient)
        result, report = findings.result, Report(findings)
        self.check(result.scan, inputs, result.regions)
        for keyword, refusal in _LACKING.items():
            if getattr(self, keyword) and getattr(result, keyword) is None:
                raise InputError(refusal)
        if is_withdrawn:
            findings.export_warnings.append(_WITHDRAWN)
        if self.sectors:
            findings.export_warnings += findings.sector_warnings
        writer = Writer(report)
        with ExitStack() as finished:
            for folder in self._named("dicom_report"):
                from .dicom.capture import writing_pages

                finished.enter_context(writing_pages(findings, report.pages(), folder))
            for file in self._files(result.regions):
                writer.write(file, finished.enter_context(replacing(file.path)))
        return findings

    def _edited(self, result: Result) -> tuple[Result, bool]:
        """The result with this export's PSA and ADC map, and whether they have cost it its approval."""
        psa, own_psa = check_psa(self.psa), result.psa.ng_per_ml if result.psa else None
        if self.adc is None and psa in (None, own_psa):
            return result, False
        result = reconcile(result)
        approval = result.approval
        if psa not in (None, own_psa):
            result = with_psa(result, psa)
            if approval and own_psa is None:
                # No figure that the reader saw has changed.
                result = with_approval(result, approval.reader, approval.time)
        if self.adc is not None:
            result = with_adc(result, self.adc)
        return result, approval is not None and result.approval is None

    def _named(self, keyword: str) -> list[Path]:
        given = getattr(self, keyword) or ()
        return [Path(path) for path in ([given] if isinstance(given, str | os.PathLike) else given)]

    def _files(self, regions: Sequence[Region]) -> Iterator[OutputFile]:
        """In the order of writing."""
        for keyword in OUTPUTS:
            if keyword not in ("dicom_report", "reports"):
                yield from (OutputFile(keyword, path) for path in self._named(keyword))
        names = _file_names([region for region in regions if not region.is_empty])
        for keyword, stem, folder, ending in self._with_region_files():
            yield from (OutputFile(keyword, folder / f"{stem}-{name}{ending}", region) for name, region in names)
        yield from (OutputFile("reports", path) for path in self._named("reports"))

    def _with_region_files(self) -> Iterator[tuple[str, str, Path, str]]:
        """The keyword, stem, folder and suffix of each output beside which regions get files of their own."""
        for keyword in ("gland" if self.gland else "zones", "surface"):
            for path in self._named(keyword):
                ending = suffix(path) or path.suffix
                if ending != SEGMENTATION:
                    yield keyword, path.name[: len(path.name) - len(ending)], path.parent, ending


def _file_names(regions: Sequence[Region]) -> list[tuple[str, Region]]:
    """For each region, a part of a file name that every system allows and that no other region has."""
    named: dict[str, tuple[str, Region]] = {}
    for region in regions:
        name = first = "_".join(re.findall(r"\w+", region.structure.name))[:_LONGEST_NAME] or "structure"
        number = 1
        while name.casefold() in named:
            number += 1
            name = f"{first}-{number}"
        named[name.casefold()] = name, region
    return list(named.values())


def _check_path(keyword: str, path: Path) -> None:
    if keyword == "dicom_report":
        if path.exists() and not path.is_dir():
            raise InputError(f"The output {path} is a file; give a folder for the report's pages.")
        check_writable(path / "page" if path.is_dir() else path)
        return
    if keyword in IMAGES:
        check_image_path(path)
        if keyword == "likelihood" and suffix(path) == SEGMENTATION:
            raise InputError(f"The likelihood is not a segmentation, as {path} suggests; end the name with .nrrd.")
        return
    check_output_path(path)
    if OUTPUTS[keyword].needs_dicom:
        if suffix(path) or path.suffix.lower() in _NOT_DICOM:
            raise InputError(f"Cannot write DICOM as {path}; end the name with .dcm.")
        if holds_a_scan(path):
            raise InputError(f"The output {path} would replace a DICOM scan; give it another name.")
    elif path.suffix.lower() not in _SUFFIXES[keyword]:
        endings = " or ".join(_SUFFIXES[keyword][:4])
        raise InputError(f"Cannot write a {keyword.removesuffix('s')} as {path}; end the name with {endings}.")
