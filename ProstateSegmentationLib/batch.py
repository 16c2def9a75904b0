"""Segmenting a cohort: every scan under a folder, in parallel, resuming where an earlier run stopped."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ._shared.files import PathLike
from ._shared.progress import Progress
from .cohort.inputs.case import Case, input_digest
from .cohort.inputs.visits import Visit
from .cohort.layout import CASES, DATASET, OVERVIEW
from .cohort.run import cluster
from .cohort.run.arguments import LONGEST_TIMEOUT_S, Inputs, check_timeout
from .cohort.run.memory import job_count
from .cohort.run.plan import Request
from .cohort.run.running import Run
from .cohort.run.work import do_job, read_inputs
from .cohort.run.workers import TIMEOUT_S, Outcomes, Pool
from .cohort.sentences import Notify
from .cohort.store.exports import check_exports
from .cohort.store.folder import Store, check_output
from .cohort.store.job import Job
from .cohort.store.rows import Row
from .errors import InputError
from .parameters import Parameters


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

    A case that is refused or fails has that status in its row, and raises nothing. A case that a person has worked on
    is never segmented again. A later study of a patient takes the latest approved one as its prior.

    Parameters
    ----------
    folder
        Searched to any depth.
    output
        Gets each case's files, the tables, the summary and the index page.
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
        Further files for each case: export formats, their presets, and "scan" for nnU-Net and pyradiomics.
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
        that changes with the case; and ``outdated``, true if this run failed to replace an earlier result.
    """
    progress, notify = progress or (lambda stage, done: None), notify or (lambda sentence: None)
    root, output = Path(folder).resolve(), Path(output).resolve()
    if jobs is not None and (jobs < 1 or scheduler):
        raise InputError("The number of jobs must be at least 1, and cannot be given together with a scheduler.")
    check_timeout(timeout_s)
    _check_places(root, output, [library, references, None if isinstance(psa, Mapping) else psa])
    exports, count = check_exports(export), job_count(jobs)
    inputs = replace(
        Inputs.of(root, output, library, parameters, atlases),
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
        ((_, cohort),) = pool.run(read_inputs, [inputs], 1, LONGEST_TIMEOUT_S)
        if isinstance(cohort, Exception):
            raise cohort
        settings, caption, cases, notes = cohort
        for note in notes:
            notify(note)
        cases = _with_digests(cases, pool.run(input_digest, cases, count, max(timeout_s, TIMEOUT_S)), progress)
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
        store = Store(output)
        with store.running():
            rows = Run(request, store, map(Visit.of, cases), run, progress, notify).all_cases(cases)
    sources = {case.name: case.source for case in cases}
    return [{"outdated": False} | row | {"source": sources[row["case"]]} for row in rows]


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
        is_within = {output / CASES, output / DATASET} & {path, *path.parents}
        if is_within or path in (output, *(output / name for name in OVERVIEW)):
            raise InputError(f"The results would be written over the input {path}; give a separate output folder.")
    check_output(output)
