"""Reviewing a batch folder: listing its cases, loading one, and saving it corrected or approved.

Opening and listing import nothing heavy, unless there is an edited mask to follow.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._shared.files import PathLike
from .._shared.progress import Progress
from ..errors import InputError
from .cases import Case
from .cases import ScanChangedError as ScanChangedError
from .drafts import write_draft
from .job import Job
from .listing import Listing, publish, read_listing, relative_path
from .running import failure_row
from .sources import ScanNotFoundError as ScanNotFoundError
from .sources import Source, find_source
from .store import MARKER, Saved, Store
from .summary import in_review_order
from .table import Row
from .work import scan_digest

if TYPE_CHECKING:
    from ..result.case import Result

#: How long to wait for another reviewer's save.
_WAIT_S = 10


@dataclass(frozen=True)
class LoadedCase:
    """A case as it is on disk."""

    name: str
    result: "Result"
    #: In ng/mL.
    psa: float | None
    #: Changes whenever anybody changes the case.
    revision: str
    #: What `Batch.keep` was given with this result, if anything.
    history: Any = None
    #: Every DICOM file of its study.
    study_files: tuple[Path, ...] = ()


def open_batch(output: PathLike, scans: PathLike | None = None, *, follow_edits: bool = True) -> "Batch":
    """Open the output folder of a batch run, of this or an earlier release.

    Parameters
    ----------
    output
        The folder, which may have been moved.
    scans
        The cohort's folder, if it is neither where it was nor has been moved along with the output.
    follow_edits
        Whether to call `Batch.follow_edits` now, which takes about a second for each edited case.

    Returns
    -------
    Batch
    """
    batch = Batch(output, scans)
    if follow_edits:
        batch.follow_edits()
    return batch


class Batch:
    """The cases of an output folder. Every method reads the folder anew, so several of these may be open at once.

    Attributes
    ----------
    output : Path
    notes : list of str
        What the user should know of the last `save` or `follow_edits`, such as a table that could not be written.
    """

    def __init__(self, output: PathLike, scans: PathLike | None = None) -> None:
        self.output = Path(output).resolve()
        self.notes: list[str] = []
        self._scans = Path(scans).resolve() if scans else None
        self._store = Store(self.output)
        if not (self.output / MARKER).is_file():
            raise InputError(f"{output} holds no results of a batch run; give the folder that has its results.csv.")
        if self._store.unfinished():
            with self._store.held(_WAIT_S):
                pass

    def cases(self) -> list[Row]:
        """The rows of the table in the order for a review: doubtful ones first, and approved ones last.

        Returns
        -------
        list of dict
            By column. A case can be loaded if it has a ``folder``. ``edited`` is true if `follow_edits` has yet to
            follow a `keep` or another program's edit. The case can be loaded then too, but has its earlier figures.
        """
        rows: list[Row] = [row | {"edited": self._store.is_changed(row["case"])} for row in self._listing().rows]
        return in_review_order([row | {"review": self._review(row["case"])} if row["edited"] else row for row in rows])

    def load(self, name: str, *, t2_only: bool = False) -> LoadedCase:
        """Read a case's scan and masks. Nothing is segmented or written.

        Parameters
        ----------
        name
            As in the column ``case``.
        t2_only
            Whether to pass over the other series of a DICOM study. That is quicker, but the scan then has no ADC map.

        Raises
        ------
        ScanNotFoundError, ScanChangedError
            If the scan that was segmented cannot be had.
        """
        from .saved import read_history, read_likelihood, read_result

        saved = self._saved(name)
        source = find_source(saved, self.output, self._scans, t2_only=t2_only)
        result = replace(read_result(saved, source.scan), likelihood=read_likelihood(saved, source.scan))
        history = read_history(saved, result)
        return LoadedCase(
            name, result, saved.psa, saved.revision, history and history["steps"], source.case.dicom_files
        )

    def revision(self, name: str) -> str:
        """The `LoadedCase.revision` that a case would have if it were loaded now."""
        return self._saved(name).revision

    def is_changed(self, name: str) -> bool:
        """Whether `follow_edits` has anything to follow in a case."""
        return self._store.is_changed(name)

    def keep(self, name: str, result: "Result", *, psa: float | None, revision: str, history: Any = None) -> str:
        """Put a result safely on disk, quickly enough to follow every click, even while a run uses the folder.

        It is the case's result from now on. The next `follow_edits` or run writes the case's files from it.

        Parameters
        ----------
        name
            As in the column ``case``.
        result
            On the grid of the loaded case.
        psa
            In ng/mL. If it is not the loaded case's, no later PSA list replaces it.
        revision
            From `load` or the last `keep`. Nothing is kept if the case was changed from elsewhere since.
        history
            An editor's account of its steps, as JSON values. `load` returns it for as long as the masks stay.

        Returns
        -------
        str
            The new revision.
        """
        from .saved import packed

        return write_draft(self._saved(name, revision).folder, psa, packed(result, history))

    def save(self, name: str, result: "Result", *, psa: float | str | None = None, revision: str | None = None) -> Row:
        """Replace a case's masks, reports, thumbnail and exports, all or none, and then its row and the index page.

        Parameters
        ----------
        name
            As in the column ``case``.
        result
            Of this case's scan, with its regions and placed lines.
        psa
            A new PSA in ng/mL, or "" for none. No later PSA list replaces it. By default the case keeps its own.
        revision
            That of the loaded case. If given, the save is refused once anyone else has written the case since.

        Returns
        -------
        dict
            The new row, with the new ``revision``.
        """
        from ..result.psa import check_psa
        from .saved import same_image

        with self._store.held(_WAIT_S):
            saved = self._saved(name, revision)
            source = find_source(saved, self.output, self._scans)
            if not same_image(result.scan.image, source.scan.image):
                raise InputError(f"This outline is of another scan than that of {name}; load the case again.")
            value = saved.psa if psa is None else None if psa == "" else check_psa(psa)
            row = self._write(replace(result, scan=source.scan), saved, source, value, follows=False)
            self._publish([row])
        return row

    def follow_edits(self, progress: Progress | None = None, *, only: Collection[str] | None = None) -> list[Row]:
        """Bring the cases' files, the table and the index page into line with `keep` and with edited masks.

        A case whose mask another program has changed becomes corrected and loses any approval. One whose mask cannot
        be read is refused until it can.

        Parameters
        ----------
        progress
            Called with a sentence and the share done.
        only
            The names of the cases to follow. The default is all.

        Returns
        -------
        list of dict
            The new rows of those cases.
        """
        listing = self._listing()
        names = list(filter(self._store.is_changed, [row["case"] for row in listing.rows] if only is None else only))
        is_finished = not any(row["status"] == "pending" for row in listing.rows)
        rows: list[Row] = []
        self.notes = []
        try:
            if names or (is_finished and listing.rows != listing.written):
                with self._store.held(_WAIT_S if only else 0):
                    for position, name in enumerate(names):
                        if progress:
                            progress(f"Measuring {name}", position / len(names))
                        rows.append(self._follow(name))
                    self._publish(rows)
        except InputError as refusal:
            self.notes = [str(refusal)]
        return rows

    def record_scene(self, name: str) -> None:
        """Note that a case's ``scene.mrb`` has just been made. It is deleted when the case's files next change.

        A scene that has no such note, or was saved again since, is renamed instead.
        """
        with self._store.held(_WAIT_S):
            self._store.record_scene(name)

    def _listing(self) -> Listing:
        """A stopped run or save may have left the listing behind the cases' own records."""
        listing, rows = read_listing(self.output), []
        for row in listing.rows:
            may_have_result = row["folder"] or row["status"] == "pending" or row.get("retry")
            record = self._store.record(row["case"]) if may_have_result else None
            if record and record.row["revision"] != row["revision"] and not self._store.is_changed(row["case"]):
                row = record.row | {"scan": row["scan"]}
            rows.append(row)
        return replace(listing, rows=rows)

    def _review(self, name: str) -> str:
        """Of a case that people have changed since its files were written."""
        with suppress(InputError):
            if draft := self._saved(name).draft:
                return str(draft.content["result"]["review"])
        return "corrected"

    def _saved(self, name: str, revision: str | None = None) -> Saved:
        saved = self._store.saved(name)
        if saved is None:
            raise InputError(f"{self.output} has no result for the case {name!r}; run the batch to get one.")
        if revision not in (None, saved.revision):
            raise InputError(f"{name} was saved from elsewhere since it was loaded; load it again.")
        return saved

    def _follow(self, name: str) -> Row:
        from .saved import read_result

        try:
            saved = self._saved(name)
            source = find_source(saved, self.output, self._scans)
            return self._write(read_result(saved, source.scan), saved, source, saved.psa, follows=True)
        except InputError as refusal:
            earlier = next(row for row in self._listing().rows if row["case"] == name)
            case = Case(name, Path(earlier["scan"]), psa=earlier["psa"])
            return failure_row(case, refusal) | {"scan": earlier["scan"], "retry": True}

    def _write(self, result: "Result", saved: Saved, source: Source, psa: float | None, *, follows: bool) -> Row:
        from .saved import write_result

        record = saved.record
        case = replace(source.case, psa=psa, reference=Path(record.reference) if record.reference else None)
        case = replace(case, digest=scan_digest(case))
        job = Job(case, source.root, self._store.stage(), None, saved, tuple(record.exports), record.labels)
        cells = write_result(result, job, source.frame)
        typed_psa = saved.typed_psa or psa != saved.psa
        return job.commit(self._store, cells, typed_psa=typed_psa, follows=follows)

    def _publish(self, changed: list[Row]) -> None:
        """The cases are safe by now, so a table that is open elsewhere only waits for the next time."""
        listing = self._listing()
        rows = {row["case"]: row for row in (*listing.rows, *changed)}
        scans = relative_path(self._scans, self.output) if self._scans else listing.scans
        try:
            self.notes = publish(self.output, replace(listing, rows=list(rows.values()), scans=scans))
        except InputError as refusal:
            self.notes = [f"The case is saved, but the table does not show it yet. {refusal}"]
