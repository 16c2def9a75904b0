"""A batch folder that takes its cases one at a time, as they arrive."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._shared.files import PathLike, relative_path
from ..errors import InputError
from ..parameters import Parameters
from .inputs.case import Case
from .overview.listing import Listing, read_listing, update_listing
from .review import Batch
from .run import work
from .run.arguments import Inputs, check_timeout
from .run.plan import Request
from .run.running import Run
from .run.workers import TIMEOUT_S, Outcomes, Pool
from .store.exports import check_exports
from .store.folder import Store, check_output
from .store.job import Job
from .store.rows import Row, case_row, failure_row, visit_of


class Intake(AbstractContextManager["Intake"]):
    """Adds cases to a batch folder, which reviewers may use meanwhile. Several threads may call it at once.

    Parameters
    ----------
    scans
        The cohort's folder, which gets a folder for each case.
    output
        The batch folder. It is made if need be.
    library, parameters, atlases, export, timeout_s, python
        As for `segment_folder`.

    Attributes
    ----------
    batch : Batch
        The folder, as a reviewer opens it.
    pool : Pool
        The worker processes.
    """

    def __init__(
        self,
        scans: PathLike,
        output: PathLike,
        *,
        library: PathLike | None = None,
        parameters: Parameters | Mapping[str, Any] | None = None,
        atlases: Iterable[str] | None = None,
        export: str | Iterable[str] = (),
        timeout_s: float = TIMEOUT_S,
        python: str | None = None,
    ) -> None:
        root, output, exports = Path(scans).resolve(), Path(output).resolve(), check_exports(export)
        check_timeout(timeout_s)
        check_output(output)
        self.pool, self._store, self._timeout_s = Pool(python), Store(output), timeout_s
        try:
            inputs = Inputs.of(root, output, library, parameters, atlases)
            prepared = self.pool.call(work.prepare, inputs, TIMEOUT_S)
            if isinstance(prepared, Exception):
                raise prepared
            settings, caption = prepared
            self._request = Request(root, settings, caption, exports)
            self._store.create()
            self._update(lambda listing: replace(listing, scans=relative_path(root, output), caption=caption))
            self.batch = Batch(output, root)
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the workers, even in the middle of a case."""
        self.pool.close()

    def take(self, name: str) -> Row:
        """Bring one case up to date as a run would, without locking or hashing the rest.

        Parameters
        ----------
        name
            The folder below ``scans`` that holds the case's study.

        Returns
        -------
        dict
            Its row, as `Batch.row` gives it. A refusal, a crash or a timeout is a row without a ``folder``.
        """
        case = self.pool.call(work.read_study, (self._request.root, name), self._timeout_s)
        if isinstance(case, Exception):
            row = self._store.in_place_of_result(failure_row(Case(name, self._request.root / name), case))
        else:
            visits = map(visit_of, read_listing(self._store.output).rows)
            row = Run(self._request, self._store, visits, self._do_jobs).one_case(case)
        self._update(lambda listing: listing.with_rows([row]))
        if row["folder"] and not row.get("outdated"):
            return self.batch.row(name)
        return row | {"touched": self._is_touched(name), "edited": self._store.is_changed(name), "files": {}}

    def set_status(self, name: str, status: str, message: str) -> None:
        """List a case without a result, as "pending" or "refused", unless a person has worked on it."""
        if not self._is_touched(name):
            row = case_row(Case(name, self._request.root / name), {"status": status, "message": message})
            self._update(lambda listing: listing.with_rows([self._store.in_place_of_result(row)]))

    def annotate(self, header: list[str], cases: Mapping[str, list[str]]) -> None:
        """Replace the sentences at the top of the index page, and those of some cases."""
        self._update(lambda listing: replace(listing, header=list(header), notes={**listing.notes, **cases}))

    def drop_deleted(self) -> None:
        """Take out of the table every case whose scans and whose own folder have both been deleted."""

        def without_deleted(listing: Listing) -> Listing:
            names = (row["case"] for row in listing.rows)
            left = {name for name in names if (self._request.root / name).exists() or self._store.folder(name).exists()}
            notes = {name: sentences for name, sentences in listing.notes.items() if name in left}
            return replace(listing, rows=[row for row in listing.rows if row["case"] in left], notes=notes)

        self._update(without_deleted)

    def _is_touched(self, name: str) -> bool:
        record = self._store.record(name)
        return bool(record and (record.is_reviewed or self._store.is_changed(name)))

    def _do_jobs(self, jobs: list[Job]) -> Outcomes:
        for index, job in enumerate(jobs):
            yield index, self.pool.call(work.do_job, job, self._timeout_s)

    def _update(self, change: Callable[[Listing], Listing]) -> None:
        """A table that is open in another program catches up at the next change."""
        with suppress(InputError):
            update_listing(self._store, change)
