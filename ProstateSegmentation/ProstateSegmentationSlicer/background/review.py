"""The jobs of a cohort's review: reading a case ahead of need, and writing a case's files meanwhile."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ProstateSegmentationLib._shared.progress import Progress
from ProstateSegmentationLib.cohort.review import Batch
from ProstateSegmentationLib.cohort.table import Row
from ProstateSegmentationLib.export.findings import Findings

from .conversion import plain
from .exchange import PlainResult, Volume


@dataclass(frozen=True)
class PlainCase:
    """The library's `LoadedCase`, with all that the views show of its study."""

    name: str
    scan: Volume
    kept: PlainResult
    psa: float | None
    revision: str
    history: Any
    #: The study's own "sagittal" and "coronal" T2, and a sentence for each in which the patient has moved.
    companions: dict[str, Volume]
    motion: list[str]
    #: Those of the T2 and those of the whole study, if it is DICOM.
    dicom_files: list[str]
    study_files: list[str]


def load_case(output: Path, scans: Path | None, name: str, progress: Progress | None = None) -> PlainCase:
    case = Batch(output, scans).load(name, t2_only=True)
    findings = Findings(case.result)
    companions = {plane: Volume.of(image) for plane, image in findings.companions.items()}
    motion = [flag.message for flag in findings.movements]
    scan, kept = Volume.of(case.result.scan.image), plain(case.result)
    files = (list(map(str, paths)) for paths in (case.result.scan.dicom_files, case.study_files))
    return PlainCase(name, scan, kept, case.psa, case.revision, case.history, companions, motion, *files)


def write_files(output: Path, scans: Path | None, names: list[str], progress: Progress) -> tuple[list[Row], list[str]]:
    """Bring some cases' files and the table up to date. Returns their new rows, and what the user should know."""
    batch = Batch(output, scans)
    return batch.follow_edits(only=names), batch.notes
