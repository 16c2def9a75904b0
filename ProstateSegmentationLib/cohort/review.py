"""Reviewing a batch folder: listing its cases, loading one, and saving it corrected or approved.

Opening and listing import nothing heavy, unless there is an edit to follow.
"""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING

from .._shared.files import PathLike, relative_path
from .._shared.progress import Progress
from ..errors import InputError
from .inputs.case import Case
from .layout import MARKER
from .overview.listing import LISTING, Listing, ensure_listing, read_listing, update_listing, with_latest_rows
from .overview.order import in_review_order
from .store.folder import Store
from .store.records import CaseState, ScanChangedError, ScanNotFoundError, StaleRevisionError
from .store.rows import Row, blank_row, failure_row

if TYPE_CHECKING:
    from ..result.case import Result
    from .store.loading import FoundScan

__all__ = ["Batch", "LoadedCase", "Row", "ScanChangedError", "ScanNotFoundError", "StaleRevisionError", "open_batch"]

#: How often a case is read, if others keep writing it meanwhile.
_TRIES = 3


@dataclass(frozen=True)
class LoadedCase:
    """A case as it is on disk."""

    name: str
    result: "Result"
    #: Changes whenever anybody changes the case.
    revision: str
    #: Every DICOM file of its study.
    study_files: tuple[Path, ...] = ()

    @property
    def psa(self) -> float | None:
        """In ng/mL."""
        return self.result.psa.ng_per_ml if self.result.psa else None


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
    """The cases of a batch folder. Every method reads the folder anew, so several of these may be open at once.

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
        #: By case, the `Result.revision` that it was last loaded with.
        self._loads: dict[str, str] = {}
        if not (self.output / MARKER).is_file():
            raise InputError(f"{output} holds no results of a batch run; give the folder that has its results.csv.")

    def cases(self) -> list[Row]:
        """The rows of the table in the order for a review: doubtful ones first, and approved ones last.

        Returns
        -------
        list of dict
            By column. A case can be loaded if it has a ``folder``. ``edited`` is true if `follow_edits` has yet to
            follow a `keep` or another program's edit. The case can be loaded then too, but has its earlier figures.
            ``notes`` are the DICOM receiver's sentences on it.
        """
        listing, rows = self._listing(), []
        for row in listing.rows:
            # A case that a run has yet to reach can be reviewed as it is.
            if row["status"] == "pending" and (record := self._store.record(row["case"])):
                row = record.row | {"scan": row["scan"]}
            row = row | {"edited": self._store.is_changed(row["case"]), "notes": listing.notes.get(row["case"], [])}
            if row["edited"]:
                with suppress(InputError):
                    row["review"] = self._state(row["case"]).review
            rows.append(row)
        return in_review_order(rows)

    def listing_stamp(self) -> object:
        """A value that changes when the table gains or changes a case. It is quick enough to poll."""
        with suppress(OSError):
            status = (self.output / LISTING).stat()
            return status.st_mtime_ns, status.st_size, status.st_ino
        return None

    def row(self, name: str) -> Row:
        """The row of one case that has a result.

        Returns
        -------
        dict
            As in `cases`, without ``notes``. It also has the hashes of its ``files`` by name; the ``digest`` of the
            result that they show; and ``touched``, true once a person has changed anything.
        """
        return _state_row(self._state(name))

    def approved(self) -> dict[str, str]:
        """The `Result.digest` of each approved case, by name. It hashes nothing, so it misses a mask just edited."""
        digests = {}
        for row in self._listing().rows:
            with suppress(InputError):
                draft = self._store.draft(row["case"])
                if (draft.review if draft else row["review"]) == "approved":
                    digests[row["case"]] = draft.digest if draft else row["digest"]
        return digests

    def copy_files(self, name: str, files: Iterable[str], target: PathLike) -> Row:
        """Copy those of some files and folders that a case has, all of one writing, and return that one's `row`."""
        self._state(name)
        return _state_row(self._store.copy_files(name, list(files), Path(target)))

    def load(self, name: str, *, t2_only: bool = False) -> LoadedCase:
        """Read a case's scan and result. Nothing is segmented or written.

        Parameters
        ----------
        name
            As in the column ``case``.
        t2_only
            Whether to pass over the other series of a DICOM study. That is quicker, but no ADC map can then be sought.

        Raises
        ------
        ScanNotFoundError, ScanChangedError
            If the scan that was segmented cannot be had.
        """
        from .store.loading import read_result

        for _ in range(_TRIES):
            state = self._state(name)
            with suppress(StaleRevisionError):
                try:
                    found = self._find_scan(state, t2_only=t2_only)
                    result = read_result(state, found.scan)
                finally:
                    self._store.check_unchanged(name, state)
                self._loads[name] = f"{state.revision}/{os.urandom(6).hex()}"
                result = replace(result, revision=self._loads[name])
                return LoadedCase(name, result, state.revision, found.case.dicom_files)
        raise StaleRevisionError(name)

    def revision(self, name: str) -> str:
        """The `LoadedCase.revision` that a case would have if it were loaded now."""
        return self._state(name).revision

    def is_changed(self, name: str) -> bool:
        """Whether `follow_edits` has anything to follow in a case."""
        return self._store.is_changed(name)

    def keep(self, name: str, result: "Result", *, psa: float | str | None = None, revision: str | None = None) -> str:
        """Put a result safely on disk, quickly enough to follow every click.

        It is the case's result from now on. The next `follow_edits` or run writes the case's files from it. The
        arguments and the refusals are those of `save`.

        Returns
        -------
        str
            The new revision.
        """
        from .store.submission import Submission, write_draft

        self._state(name)
        return write_draft(self._store, name, Submission(result, psa, revision, self._loads.get(name)))

    def save(self, name: str, result: "Result", *, psa: float | str | None = None, revision: str | None = None) -> Row:
        """Replace a case's masks, reports, thumbnail and exports, all or none, and then its row and the index page.

        Parameters
        ----------
        name
            As in the column ``case``.
        result
            Of this case's scan.
        psa
            In ng/mL, or "" for none, in place of the result's own. No later PSA list replaces one that differs from
            the case's. An approval that this save brings covers it; an earlier one is withdrawn.
        revision
            The revision that the result is to replace. The default is the one that it was loaded at, or that any
            save from the same load gave.

        Returns
        -------
        dict
            The new row, with the new ``revision``.

        Raises
        ------
        StaleRevisionError
            If anybody else has changed the case since. Nothing is written.
        """
        from .store.saving import save_case
        from .store.submission import Submission

        submission = Submission(result, psa, revision, self._loads.get(name))
        for tries_left in reversed(range(_TRIES)):
            state = self._state(name)
            submission.check(state)
            ensure_listing(self._store)
            try:
                row = save_case(self._store, state, self._find_scan(state), submission)
                break
            except StaleRevisionError:
                # The case's files may only have caught up with its draft.
                if not tries_left:
                    raise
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
            The new rows of those cases, but for any that was changed again meanwhile.
        """
        listing = self._listing()
        listed = {row["case"]: row for row in listing.rows}
        names = [row["case"] for row in listing.rows if row["status"] != "missing"] if only is None else only
        due = [name for name in names if self._store.is_changed(name) or listed.get(name, {}).get("retry")]
        rows = []
        for position, name in enumerate(due):
            if progress:
                progress(f"Measuring {name}", position / len(due))
            with suppress(StaleRevisionError):
                rows.append(self._follow(name))
        self.notes = []
        if rows or (listing.is_behind and not any(row["status"] == "pending" for row in listing.rows)):
            self._publish(rows)
        return rows

    def record_scene(self, name: str) -> None:
        """Note that a case's ``scene.mrb`` has just been made. It is deleted when the case's files next change.

        A scene that has no such note, or was saved again since, is renamed instead.
        """
        self._store.record_scene(name)

    def _listing(self) -> Listing:
        return with_latest_rows(read_listing(self.output), self._store)

    def _state(self, name: str) -> CaseState:
        state = self._store.state(name)
        if state is None:
            raise InputError(f"{self.output} has no result for the case {name!r}; run the batch to get one.")
        return state

    def _find_scan(self, state: CaseState, *, t2_only: bool = False) -> "FoundScan":
        from .store.loading import find_scan, read_location

        roots = [self._scans] if self._scans else self._likely_roots(state, read_location(state).place)
        return find_scan(state, roots, t2_only=t2_only)

    def _likely_roots(self, state: CaseState, place: str) -> list[Path]:
        """Where the cohort's folder was, or would be if it had been moved along with the results."""
        output, listing, depth = self.output, read_listing(self.output), len(Path(place).parts)
        scan = next((row["scan"] for row in listing.rows if row["case"] == state.name), state.record.row["scan"])
        # The path may have been written on another system, and this class takes the separators of both.
        names = PureWindowsPath(scan).parts
        roots = [output / listing.scans] if listing.scans else []
        roots.append(Path(scan, *[".."] * depth))
        roots += [output.parent / name for name in names[-depth - 1 :][:1]] + [output.parent]
        return list(dict.fromkeys(Path(os.path.normpath(root)) for root in roots if root.is_absolute()))

    def _follow(self, name: str) -> Row:
        from .store.saving import follow_case

        state = None
        try:
            state = self._state(name)
            ensure_listing(self._store)
            return follow_case(self._store, state, self._find_scan(state)) if state.is_changed else state.record.row
        except StaleRevisionError:
            raise
        except InputError as refusal:
            if state:
                self._store.check_unchanged(name, state)
            record = self._store.record(name)
            earlier = record.row if record else blank_row(scan="")
            row = failure_row(Case(name, Path(earlier["scan"]), psa=earlier["psa"]), refusal)
            return row | {"scan": earlier["scan"], "stamp": earlier["stamp"], "retry": True}

    def _publish(self, rows: list[Row]) -> None:
        """The cases are safe by now, so a table that is open elsewhere only waits for the next time."""

        def change(listing: Listing) -> Listing:
            scans = relative_path(self._scans, self.output) if self._scans else listing.scans
            return replace(listing, scans=scans).with_rows(rows)

        try:
            self.notes = update_listing(self._store, change)
        except InputError as refusal:
            self.notes = [f"The case is saved, but the table does not show it yet. {refusal}"]


def _state_row(state: CaseState) -> Row:
    extra = {"edited": state.is_changed, "touched": state.is_reviewed, "files": state.record.files}
    return state.record.row | {"review": state.review} | extra
