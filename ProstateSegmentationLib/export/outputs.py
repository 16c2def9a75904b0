"""Checking the requested output files before the work, and writing them together after it."""

import glob
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from .._shared.files import PathLike, check_writable, replacing
from ..errors import InputError
from ..io.dicom.files import on_disk
from ..io.formats import suffix
from ..io.reading import Scan
from ..io.writing import check_image_path, check_output_path, save_image
from ..measurement.sectors import SECTORS
from ..result.adc import AdcSource
from ..result.case import Result
from ..result.psa import check_psa
from ..result.region import Region
from ..structures import GLAND, ZONES, structure_named
from .findings import Findings
from .formats import check_formats, paths_for
from .report import Report
from .segnrrd import with_segments
from .surfaces import stl, whole_surface

if TYPE_CHECKING:
    from pydicom import Dataset

_IMAGES = ("gland", "zones", "likelihood", "sectors")
#: In the order of writing, since the SR refers to the SEG.
_DICOM = ("dicom_seg", "rtstruct", "dicom_sr")
_SUFFIXES = {"surface": (".stl",), "report": (".pdf", ".json", ".html", ".txt", ".htm")}
#: DICOM files may have any name but those of the other files around a scan.
_NOT_DICOM = (".raw", ".zraw", ".img", ".gz", ".atlas", *_SUFFIXES["surface"], *_SUFFIXES["report"])
_SEGMENTATION = ".seg.nrrd"
_LONGEST_NAME = 32
_LACKING = {
    "zones": "This result has no zones; leave out that output, or use a library whose atlases have zones.",
    "likelihood": "Only an outline that was just segmented has a likelihood; leave out that output.",
}


class _File(NamedTuple):
    #: The keyword of `Outputs` that asks for it, or "report".
    kind: str
    path: Path
    #: What it holds in place of the gland, if it is a region's own file.
    region: Region | None = None


@dataclass(frozen=True)
class Outputs:
    """Where each output goes. Those left as None are not written.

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
        JSON, HTML or text files, by suffix.
    psa
        In ng/mL, for the reports.
    case
        A heading for the reports, which otherwise name no patient.
    adc
        An ADC map for the lesions: a file, a DICOM folder or an image. By default it is sought in the scan's study.
    """

    gland: PathLike | Sequence[PathLike] | None = None
    zones: PathLike | Sequence[PathLike] | None = None
    likelihood: PathLike | None = None
    surface: PathLike | None = None
    dicom_seg: PathLike | None = None
    rtstruct: PathLike | None = None
    reports: Sequence[PathLike] = ()
    psa: float | None = None
    case: str = ""
    sectors: PathLike | None = None
    dicom_sr: PathLike | None = None
    dicom_report: PathLike | None = None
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

    def __post_init__(self) -> None:
        if isinstance(self.reports, str | os.PathLike):
            object.__setattr__(self, "reports", (self.reports,))

    def paths(self, regions: Sequence[Region] = ()) -> list[Path]:
        """Every file that is written for a result with these regions, but for those in ``dicom_report``."""
        return [file.path for file in self._files(regions)]

    def pages(self) -> list[Path]:
        """The report's pages that are in ``dicom_report`` now, in order."""
        if not self.dicom_report:
            return []
        from .dicom.capture import own_pages

        return own_pages(Path(self.dicom_report))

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
        kept = [path for path in map(Path, (*inputs, *adc, *map(on_disk, scan.dicom_files))) if path.is_file()]
        folders = [_File("dicom_report", Path(self.dicom_report))] if self.dicom_report else []
        taken = set()
        for kind, path, _ in (*self._files(regions), *folders):
            try:
                if path.exists() and any(path.samefile(other) for other in kept):
                    raise InputError(f"The output {path} is one of the inputs; give it another name.")
                _check_path(kind, path)
            except OSError as error:
                raise InputError(f"Cannot write {path} ({error.strerror}); choose another name.") from error
            # Windows and macOS take names that differ in case alone for one file.
            name = str(path.resolve()).casefold()
            if name in taken:
                raise InputError(f"Two outputs are both named {path}; give each its own name.")
            taken.add(name)
        if self.dicom_seg or self.rtstruct or self.dicom_sr or self.dicom_report:
            from .dicom.source import check_names, check_source

            check_source(scan)
            check_names([region.structure.name for region in regions if not region.is_empty])
        if self.dicom_sr and not find_spec("highdicom"):
            raise InputError("A structured report needs the package highdicom; install it, or leave out that output.")
        if self.dicom_report:
            from .dicom.capture import check_folder

            check_folder(Path(self.dicom_report), self.paths(regions))

    def write(self, result: Result, inputs: Iterable[PathLike] = ()) -> Findings:
        """Write every file under a scratch name, and put them in place only once all are whole.

        Parameters
        ----------
        result
            An empty region of it is left out.
        inputs
            As for `check`.

        Returns
        -------
        Findings
            What was measured, with the ``warnings`` to show.
        """
        findings = Findings(result, self.psa, self.case, self.adc)
        result, report = findings.result, Report(findings)
        self.check(result.scan, inputs, result.regions)
        for kind, refusal in _LACKING.items():
            if getattr(self, kind) and getattr(result, kind) is None:
                raise InputError(refusal)
        writer = _Writer(report)
        with ExitStack() as finished:
            if self.dicom_report:
                from .dicom.capture import writing_pages

                finished.enter_context(writing_pages(findings, report.pages(), Path(self.dicom_report)))
            for file in self._files(result.regions):
                writer.write(file, finished.enter_context(replacing(file.path)))
        return findings

    def _named(self, keyword: str) -> list[Path]:
        given = getattr(self, keyword) or ()
        return [Path(path) for path in ([given] if isinstance(given, str | os.PathLike) else given)]

    def _files(self, regions: Sequence[Region]) -> Iterator[_File]:
        names = _file_names([region for region in regions if not region.is_empty])
        yield from (_File(kind, path) for kind in (*_IMAGES, "surface", *_DICOM) for path in self._named(kind))
        for kind, stem, folder, ending in self._with_region_files():
            yield from (_File(kind, folder / f"{stem}-{name}{ending}", region) for name, region in names)
        yield from (_File("report", Path(path)) for path in self.reports)

    def _with_region_files(self) -> Iterator[tuple[str, str, Path, str]]:
        """The kind, stem, folder and suffix of each output beside which regions get files of their own."""
        for kind in ("gland" if self.gland else "zones", "surface"):
            for path in self._named(kind):
                ending = suffix(path) or path.suffix
                if ending != _SEGMENTATION:
                    yield kind, path.name[: len(path.name) - len(ending)], path.parent, ending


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


def _check_path(kind: str, path: Path) -> None:
    if kind == "dicom_report":
        if path.exists() and not path.is_dir():
            raise InputError(f"The output {path} is a file; give a folder for the report's pages.")
        check_writable(path / "page" if path.is_dir() else path)
        return
    if kind in _IMAGES:
        check_image_path(path)
        if kind == "likelihood" and suffix(path) == _SEGMENTATION:
            raise InputError(f"The likelihood is not a segmentation, as {path} suggests; end the name with .nrrd.")
        return
    check_output_path(path)
    if kind in _DICOM:
        from .dicom.source import holds_a_scan

        if suffix(path) or path.suffix.lower() in _NOT_DICOM:
            raise InputError(f"Cannot write DICOM as {path}; end the name with .dcm.")
        if holds_a_scan(path):
            raise InputError(f"The output {path} would replace a DICOM scan; give it another name.")
    elif path.suffix.lower() not in _SUFFIXES[kind]:
        raise InputError(f"Cannot write a {kind} as {path}; end the name with {' or '.join(_SUFFIXES[kind][:4])}.")


class _Writer:
    """Writes the files of one export, each format's code being imported at first need."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._seg: Dataset | None = None

    def write(self, file: _File, scratch: Path) -> None:
        report, findings = self._report, self._report.findings
        if file.kind in _IMAGES:
            _write_image(file, scratch, findings)
        elif file.kind == "surface":
            scratch.write_bytes(stl(*(whole_surface(file.region.mask) if file.region else findings.surface)))
        elif file.kind == "dicom_seg":
            from .dicom.seg import write_dicom_seg

            self._seg = write_dicom_seg(findings.result, scratch)
        elif file.kind == "rtstruct":
            from .dicom.rtstruct import write_rtstruct

            write_rtstruct(findings.result, scratch)
        elif file.kind == "dicom_sr":
            from .dicom.sr import write_dicom_sr

            write_dicom_sr(findings, scratch, self._seg)
        elif file.path.suffix.lower() == ".json":
            scratch.write_text(json.dumps(report.facts(), indent=2) + "\n", "utf-8")
        elif file.path.suffix.lower() == ".pdf":
            first, *others = report.pages()
            first.save(scratch, "PDF", resolution=150, save_all=True, append_images=others)
        else:
            text = report.text() if file.path.suffix.lower() == ".txt" else report.html()
            scratch.write_text(text, "utf-8", "replace")


def _write_image(file: _File, scratch: Path, findings: Findings) -> None:
    result, as_segments = findings.result, suffix(file.path) == _SEGMENTATION
    if file.region:
        image = file.region.mask != 0
    elif file.kind == "sectors":
        image = findings.sectors
        if as_segments:
            image = with_segments(image, [sector.structure for sector in SECTORS])
    else:
        image = getattr(result, file.kind)
        if as_segments:
            image = with_segments(image, ZONES if file.kind == "zones" else [GLAND], result.regions)
    save_image(image, scratch)
