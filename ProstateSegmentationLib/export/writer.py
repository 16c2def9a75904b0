"""Writing the files of one export. Each format's code is imported at first need, since pydicom and Pillow are slow."""

import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..io.formats import suffix
from ..io.writing import save_image
from ..measurement.sectors import SECTORS
from ..result.region import Region
from ..structures import GLAND, ZONES
from .report import Report
from .segnrrd import SEGMENTATION, with_segments
from .surfaces import stl, surface

if TYPE_CHECKING:
    from pydicom import Dataset

    from .dicom.segments import Segment

#: The keywords of `Outputs` that are images on the scan's grid.
IMAGES = ("gland", "zones", "likelihood", "sectors")


class OutputFile(NamedTuple):
    """One file of an export."""

    #: The keyword of `Outputs` that asks for it.
    keyword: str
    path: Path
    #: What it holds in place of the gland, if it is a region's own file.
    region: Region | None = None


class Writer:
    """Writes files from one report's findings. An SR refers to the SEG that was written before it, if any."""

    def __init__(self, report: Report) -> None:
        self._report, self._findings = report, report.findings
        self._seg: Dataset | None = None

    @cached_property
    def _segments(self) -> "list[Segment]":
        from .dicom.segments import segments

        return segments(self._findings.result)

    def write(self, file: OutputFile, scratch: Path) -> None:
        """Write a file's content to the scratch that will take its place."""
        findings = self._findings
        if file.keyword in IMAGES:
            self._write_image(file, scratch)
        elif file.keyword == "surface":
            scratch.write_bytes(stl(*(surface(file.region.mask) if file.region else findings.surface)))
        elif file.keyword == "dicom_seg":
            from .dicom.seg import write_dicom_seg

            self._seg = write_dicom_seg(findings, self._segments, scratch)
        elif file.keyword == "rtstruct":
            from .dicom.rtstruct import write_rtstruct

            write_rtstruct(findings, self._segments, scratch)
        elif file.keyword == "dicom_sr":
            from .dicom.sr import write_dicom_sr

            write_dicom_sr(findings, self._segments, scratch, self._seg)
        else:
            self._write_report(file.path.suffix.lower(), scratch)

    def _write_image(self, file: OutputFile, scratch: Path) -> None:
        result = self._findings.result
        if file.region:
            save_image(file.region.mask != 0, scratch)
            return
        image = self._findings.sectors if file.keyword == "sectors" else getattr(result, file.keyword)
        if suffix(file.path) == SEGMENTATION and file.keyword == "sectors":
            image = with_segments([(image, [sector.structure for sector in SECTORS])], result.scan.image)
        elif suffix(file.path) == SEGMENTATION:
            # The gland's file holds the zones too, so that it is the whole outline when it is loaded again.
            gland = [(result.gland, (GLAND,))] if file.keyword == "gland" else []
            zones = [] if result.zones is None else [(result.zones, ZONES)]
            image = with_segments([*gland, *zones], result.scan.image, result.regions)
        save_image(image, scratch)

    def _write_report(self, ending: str, scratch: Path) -> None:
        report = self._report
        if ending == ".pdf":
            scratch.write_bytes(report.pdf())
        elif ending == ".json":
            scratch.write_text(json.dumps(report.facts(), indent=2) + "\n", "utf-8")
        else:
            scratch.write_text(report.text() if ending == ".txt" else report.html(), "utf-8", "replace")
