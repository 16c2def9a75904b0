"""Segmenting a cohort: every scan under a folder, in parallel, resuming where an earlier run stopped."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ._shared.files import PathLike
from ._shared.progress import Progress
from .cohort import cluster
from .cohort.cases import Case
from .cohort.exports import DATASET, check_exports
from .cohort.job import Inputs, Job
from .cohort.memory import job_count
from .cohort.running import Notify, Request, run_cases
from .cohort.store import CASES, Store, check_output
from .cohort.summary import INDEX, TABLE
from .cohort.table import Row
from .cohort.work import do_job, read_inputs, scan_digest
from .cohort.workers import TIMEOUT_S, Outcomes, Pool
from .errors import InputError
from .parameters import Parameters

_LONGEST_TIMEOUT_S = 10**6


def segment_folder(
    folder: PathLike,
    output: PathLike,
    *,
    library: PathLike | None = None,
    parameters: Parameters | Mapping[str, Any] | None = None,
    atlases: Iterable[str] | None = None,
    frame: int | None = None,
    psa: PathLike | Mapping[str, float] | None = None,
    references: PathLike | None = None,
    labels: str | None = None,
    export: str | Iterable[str] = (),
    timeout_s: float = TIMEOUT_S,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    notify: Notify | None = None,
    python: str | None = None,
    work: Callable[[Job], Row] = do_job,
) -> list[Row]:
    """Segment every image file and DICOM study under a folder, or whatever an earlier run left to do.

    A case that is refused or fails has that status in its row, and raises nothing. A corrected or approved case is
    never segmented again.

    Parameters
    ----------
    folder
        Searched to any depth.
    output
        Gets each case's files, the table and the index page.
    library, parameters, atlases
        As for `segment`.
    frame
        The volume to read from each 4D file, from 0.
    psa
        A CSV file, or ng/mL by case name. Without it, finished cases keep their PSA.
    references
        A folder of true labels to score against. Without it, finished cases keep their references.
    labels
        What the references' values or segments mean, as in "pz=1,tz=2".
    export
        Further files for each case, among "seg", "rtstruct", "sr", "pages", "stl", "sectors" and "scan".
    timeout_s
        The seconds after which a case is recorded as failed.
    jobs
        The most scans to work on at once. The default is one a core, as far as memory allows.
    scheduler
        The address of a Dask scheduler, whose workers' threads then set the number of jobs.
    progress, notify
        Called in this thread, with the stage and the share done, or with a sentence. They may raise to stop the run.
    python, work
        Workers start with this interpreter and call this function, which they must be able to import.

    Returns
    -------
    list of dict
        The table's row for each case, by column. A row also has the ``source`` that `read_scan` takes; a ``revision``
        that changes with the case's files; and ``outdated``, true if this run failed to replace an earlier result.
    """
    progress, notify = progress or (lambda stage, done: None), notify or (lambda sentence: None)
    root, output = Path(folder).resolve(), Path(output).resolve()
    if jobs is not None and (jobs < 1 or scheduler):
        raise InputError("The number of jobs must be at least 1, and cannot be given together with a scheduler.")
    if not 0 < timeout_s <= _LONGEST_TIMEOUT_S:
        raise InputError(f"The time allowed for a case must be above 0 and at most {_LONGEST_TIMEOUT_S:,} seconds.")
    _check_places(root, output, [library, references, None if isinstance(psa, Mapping) else psa])
    exports, count = check_exports(export), job_count(jobs)
    inputs = Inputs(
        root,
        output,
        library=None if library is None else Path(library).resolve(),
        parameters=Parameters.of(parameters).as_dict(),
        atlases=atlases if atlases is None or isinstance(atlases, str) else list(atlases),
        frame=frame,
        psa=dict(psa) if isinstance(psa, Mapping) else psa,
        references=None if references is None else Path(references).resolve(),
        labels=labels,
        jobs=count,
        python=python,
    )

    with ExitStack() as stack:
        # The first worker reads the inputs, so that this process never loads the imaging packages.
        pool = stack.enter_context(closing(Pool(python)))
        progress("Finding scans", 0.0)
        ((_, cohort),) = pool.run(read_inputs, [inputs], 1, _LONGEST_TIMEOUT_S)
        if isinstance(cohort, Exception):
            raise cohort
        settings, caption, cases, notes = cohort
        for note in notes:
            notify(note)
        cases = _with_digests(cases, pool.run(scan_digest, cases, count, max(timeout_s, TIMEOUT_S)), progress)
        if scheduler:
            pool.close()
            client = stack.enter_context(cluster.connect(scheduler))
            if not client.nthreads():
                notify("The cluster has no workers yet; the run waits for them.")
            run = partial(cluster.run_on_cluster, work, client=client, timeout_s=timeout_s)
        else:
            if jobs and count < jobs:
                notify(f"Running {count} of the {jobs} jobs asked for, as the free memory holds no more.")
            run = partial(pool.run, work, jobs=count, timeout_s=timeout_s)
        request = Request(root, settings, caption, exports, labels, psa is not None, references is not None)
        rows = run_cases(cases, request, stack.enter_context(Store(output).held()), run, progress, notify)
    return [{"outdated": False} | row | {"source": case.source} for row, case in zip(rows, cases, strict=True)]


def _with_digests(cases: list[Case], digests: Outcomes, progress: Progress) -> list[Case]:
    cases = cases.copy()
    with closing(digests):
        for count, (index, digest) in enumerate(digests):
            progress("Looking for changed scans", count / len(cases))
            case = cases[index]
            if isinstance(digest, Exception):
                cases[index] = replace(case, problem=f"Cannot read {case.path}. {digest}")
            else:
                cases[index] = replace(case, digest=digest)
    return cases


def _check_places(root: Path, output: Path, other_inputs: list[PathLike | None]) -> None:
    if not root.is_dir():
        raise InputError(f"There is no folder {root}; give the folder that holds the scans.")
    for path in (root, *(Path(path).resolve() for path in other_inputs if path)):
        if path in (output, output / TABLE, output / INDEX) or {output / CASES, output / DATASET} & {
            path,
            *path.parents,
        }:
            raise InputError(f"The results would be written over the input {path}; give a separate output folder.")
    check_output(output)
