"""One writing of a case: what is to be done, and the record of it once it is done."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ... import __version__
from ..inputs.case import Case, reference_digest
from ..inputs.digests import digest_of
from .folder import Store
from .records import CaseState, Record
from .rows import Row, case_row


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


@dataclass(frozen=True)
class Job:
    """One case, below the cohort's folder ``root``, with the PSA and the reference that it is to have."""

    case: Case
    root: Path
    #: The case as it was when the job was planned. The job's files replace only that.
    replaced: CaseState | None
    #: Whether that one's outline stands, so that only the files that come from it are written again.
    keeps_outline: bool = False
    #: None in a review, which never segments.
    settings: Settings | None = None
    exports: tuple[str, ...] = ()
    #: What the values of the reference mean.
    labels: str | None = None
    #: Whether the case's scores stand for as long as its masks do, if its reference cannot be read.
    keeps_scores: bool = True
    #: Whether a person gave the PSA.
    typed_psa: bool = False
    #: An approved earlier study of the patient that the case is now to be compared with.
    prior: CaseState | None = None
    #: The empty folder that the files go in.
    folder: Path = Path()

    @property
    def earlier(self) -> CaseState | None:
        """The case whose outline stands, if one does."""
        return self.replaced if self.keeps_outline else None

    def commit(self, store: Store, cells: Row, *, editor: str = "", by_person: bool = False) -> Row:
        """Put the finished job's files in place, and return the case's row.

        Parameters
        ----------
        store
            The batch folder.
        cells
            From `write_case`. They have a ``revision`` if the job changed a case whose outline stands.
        editor, by_person
            For a reviewer's save: the name of their load, and whether they changed anything.
        """
        case, earlier = self.case, self.earlier
        if earlier and not cells.get("revision"):
            cells, editor = cells | {"revision": earlier.revision}, earlier.editor
        was_reviewed = bool(earlier and (earlier.record.is_reviewed or earlier.draft))
        if self.prior and cells.get("has_read_prior"):
            prior = self.prior.identity
        else:
            prior = earlier.record.prior if earlier else ""
        record = Record(
            case_row(case, cells),
            input_digest=case.digest,
            settings=earlier.record.settings if earlier else self.settings.digest if self.settings else "",
            first_file=case.first_file.relative_to(self.root).as_posix(),
            version=__version__,
            is_reviewed=by_person or was_reviewed or cells["review"] != "automatic",
            typed_psa=self.typed_psa,
            editor=editor,
            reference=str(case.reference) if case.reference else None,
            reference_digest=reference_digest(case),
            labels=self.labels,
            exports=list(self.exports),
            prior=prior,
        )
        return store.commit(self.folder, record, self.replaced)
