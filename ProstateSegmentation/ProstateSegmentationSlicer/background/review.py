"""The jobs of a cohort's review: reading a case ahead of need, and writing a case's files meanwhile."""

from dataclasses import dataclass, replace
from pathlib import Path

import ProstateSegmentationLib as psl
from ProstateSegmentationLib._shared.progress import Progress
from ProstateSegmentationLib.cohort.review import Row, open_batch
from ProstateSegmentationLib.io.companions import Companion, aligned_companions

from .jobs import Stored


@dataclass(frozen=True)
class ReadCase:
    """A case of a batch folder, with all that the views show of its study."""

    name: str
    scan: psl.Scan
    stored: Stored
    revision: str
    #: The study's own "sagittal" and "coronal" T2.
    companions: dict[str, Companion]
    study_files: list[str]


def read_case(output: Path, scans: Path | None, name: str, progress: Progress | None = None) -> ReadCase:
    case = open_batch(output, scans, follow_edits=False).load(name, t2_only=True)
    result = case.result
    companions = {
        plane: replace(one, scan=psl.Scan(one.scan.image))
        for plane, one in aligned_companions(result.scan, result.gland).items()
    }
    # Which series was read, and how, is in the table. In the panel it would make every DICOM case look doubtful.
    scan = replace(result.scan, notes=()) if result.scan.dicom else result.scan
    stored = psl.to_stored(replace(result, scan=scan))
    return ReadCase(name, scan, stored, case.revision, companions, list(map(str, case.study_files)))


def write_files(output: Path, scans: Path | None, names: list[str], progress: Progress) -> tuple[list[Row], list[str]]:
    """Bring some cases' files and the table up to date. Returns their new rows, and what the user should know."""
    batch = open_batch(output, scans, follow_edits=False)
    return batch.follow_edits(only=names), batch.notes
