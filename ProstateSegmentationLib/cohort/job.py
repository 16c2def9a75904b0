"""What is to be done for one case, and the record of it once it is done."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from .. import __version__
from .._shared.files import PathLike
from .cases import Case, image_digests
from .listing import blank_row
from .store import Record, Saved, Store, digest_of
from .table import COLUMNS, Row


@dataclass(frozen=True)
class Inputs:
    """The arguments of `segment_folder` that have yet to be read. The folders' paths are absolute."""

    root: Path
    output: Path
    library: Path | None
    parameters: dict[str, Any]
    atlases: Iterable[str] | None
    frame: int | None
    psa: PathLike | Mapping[str, float] | None
    references: Path | None
    labels: str | None
    #: How many processes may read DICOM headers, and their interpreter.
    jobs: int
    python: str | None


@dataclass(frozen=True)
class Settings:
    """What all the cases of a run are segmented with."""

    library: Path | None
    library_fingerprint: str
    parameters: dict[str, Any]
    atlases: tuple[str, ...] | None
    frame: int | None

    @property
    def digest(self) -> str:
        """Changes with whatever could change an outline, but not with where the library is kept."""
        return digest_of([__version__, vars(replace(self, library=None))])


class Cohort(NamedTuple):
    """What a run's `Inputs` hold."""

    settings: Settings
    #: A sentence on them for the index page.
    caption: str
    cases: list[Case]
    #: What the user should know, such as a PSA that fits no case.
    notes: list[str]


@dataclass(frozen=True)
class Job:
    """One case, below the cohort's folder ``root``, and the empty ``folder`` that its files go in."""

    case: Case
    root: Path
    folder: Path
    #: None in a review, which never segments.
    settings: Settings | None = None
    #: If given, its outline stands, and only the files that come from it are written again.
    earlier: Saved | None = None
    exports: tuple[str, ...] = ()
    #: What the values of the reference mean.
    labels: str | None = None

    def commit(self, store: Store, cells: Row, *, typed_psa: bool, follows: bool = True) -> Row:
        """Put the finished job's files in place, and return the case's row.

        ``follows`` says that they show the earlier case as people left it, and not another result.
        """
        case, earlier = self.case, self.earlier
        record = Record(
            row=row_of(case, cells),
            scan=case.digest,
            settings=earlier.record.settings if earlier else self.settings.digest if self.settings else "",
            first_file=case.first_file.relative_to(self.root).as_posix(),
            version=__version__,
            typed_psa=typed_psa,
            reference=str(case.reference) if case.reference else None,
            reference_digest=reference_digest(case),
            labels=self.labels,
            exports=list(self.exports),
            follows=earlier.revision if follows and earlier and earlier.is_changed and earlier.psa == case.psa else "",
        )
        return store.commit(self.folder, record, earlier.draft.files if earlier and earlier.draft else ())


def reference_digest(case: Case) -> str:
    return digest_of(image_digests(case.reference)) if case.reference else ""


def row_of(case: Case, cells: Row) -> Row:
    """A case's row, with those of the cells that are columns."""
    own = {"case": case.name, "scan": str(case.path), "psa": case.psa}
    return blank_row(**{column: cells[column] for column in COLUMNS if column in cells} | own)
