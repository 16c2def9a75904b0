"""What a batch folder knows of a case without reading its result."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import InputError
from ..inputs.digests import digest_of
from .rows import Row

#: Of the records and the listing.
FORMAT = 3


class ScanChangedError(InputError):
    """A case's scan is no longer the one that its masks belong to."""

    def __init__(self, scan: Path, folder: Path) -> None:
        super().__init__(
            f"The scan {scan} has changed since it was outlined; restore it, or move {folder} away to segment it anew."
        )


class ScanNotFoundError(InputError):
    """A case's scan is in none of the places tried. Open the batch again with the folder of its scans."""


class StaleRevisionError(InputError):
    """Somebody else has changed a case since it was loaded."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} was saved from elsewhere since it was loaded; load it again.")


@dataclass(frozen=True)
class Record:
    """What a case's files were made from, and what they were when they were written."""

    row: Row
    #: Hashes, by the file's name.
    files: dict[str, str] = field(default_factory=dict)
    #: A hash of the scan's files, and one of the version, library and parameters.
    input_digest: str = ""
    settings: str = ""
    #: Below the cohort's folder. It tells the case from a namesake.
    first_file: str = ""
    version: str = ""
    #: Whether a person has ever worked on the case, so that no run segments it again.
    is_reviewed: bool = False
    #: Whether a person gave or removed the PSA, so that no list replaces it.
    typed_psa: bool = False
    #: Names the load that this revision was saved from, if it was.
    editor: str = ""
    reference: str | None = None
    reference_digest: str = ""
    labels: str | None = None
    exports: list[str] = field(default_factory=list)
    #: The `CaseState.identity` of the earlier study that it was compared with.
    prior: str = ""
    #: The hash of the Slicer scene that was made from these files.
    scene: str = ""
    format: int = FORMAT
    #: For `migration` alone: the record as an earlier release wrote it.
    original: dict[str, Any] | None = None


@dataclass(frozen=True)
class Location:
    """Where a case's scan lies below the cohort's folder, and how it was read."""

    #: Its image file, or the folder or zip of its study.
    place: str
    #: Its digest and grid, as the stored form of a result has them. None if they were not recorded.
    scan: dict[str, Any] | None = None
    dicom_files: list[str] = field(default_factory=list)
    t2_files: list[str] = field(default_factory=list)
    #: The files of the series that was read.
    chosen: list[str] = field(default_factory=list)
    frame: int | None = None


@dataclass(frozen=True)
class Draft:
    """A reviewer's result as one file, which is quick enough to write after every click.

    It stands for its case until the case's files have been written from it.
    """

    revision: str
    review: str
    #: In ng/mL.
    psa: float | None
    typed_psa: bool
    #: From `to_stored`.
    result: dict[str, Any] = field(repr=False)
    editor: str = ""
    #: Its `Result.digest`, if it is approved.
    digest: str = ""
    format: int = FORMAT


class CaseState(NamedTuple):
    """A case in a batch folder, with whatever people have changed since its files were written."""

    folder: Path
    record: Record
    draft: Draft | None
    #: The hash of each mask that another program has changed; empty for a region's that was deleted.
    edited: dict[str, str]

    @property
    def name(self) -> str:
        return str(self.record.row["case"])

    @property
    def is_changed(self) -> bool:
        """Whether its files are behind."""
        return bool(self.draft or self.edited)

    @property
    def is_reviewed(self) -> bool:
        """Whether it holds any person's work."""
        return self.record.is_reviewed or self.is_changed

    @property
    def review(self) -> str:
        if self.draft:
            return self.draft.review
        return "corrected" if self.edited else str(self.record.row["review"])

    @property
    def psa(self) -> float | None:
        return self.draft.psa if self.draft else self.record.row["psa"]

    @property
    def typed_psa(self) -> bool:
        return (self.draft or self.record).typed_psa

    @property
    def revision(self) -> str:
        """Changes with the case, but not when its files merely catch up with a draft or an edit."""
        if self.draft:
            return self.draft.revision
        revision = self.record.row["revision"]
        return revision_of([revision, self.edited]) if self.edited else str(revision)

    @property
    def editor(self) -> str:
        """Names the load that this revision was saved from, if it was."""
        if self.draft:
            return self.draft.editor
        return "" if self.edited else self.record.editor

    @property
    def identity(self) -> str:
        """Tells this revision of this case from any other of any case."""
        return f"{self.name} {self.revision}"


def revision_of(content: Any) -> str:
    """The revision of a case that holds these JSON values."""
    return digest_of(content)[:16]
