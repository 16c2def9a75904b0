"""Segmenting a cohort: every scan under a folder, in parallel, resuming where an earlier run stopped."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from . import __version__
from ._shared.files import PathLike
from ._shared.progress import Progress
from .atlas.library import load_library
from .cohort import cluster
from .cohort.cases import Case, find_cases, is_volume
from .cohort.job import Job, Settings, segment_case
from .cohort.matching import find_references, match
from .cohort.memory import job_count
from .cohort.psa import read_psa_list
from .cohort.store import CASES, MARKER, Store, check_output
from .cohort.summary import COLUMNS, INDEX, TABLE, Row, write_summary
from .cohort.workers import Outcomes, run_locally
from .errors import InputError
from .io.pairing import is_label
from .parameters import Parameters
from .results.measurements import check_psa

Notify = Callable[[str], None]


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
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    notify: Notify | None = None,
    python: str | None = None,
    work: Callable[[Job], Row] = segment_case,
) -> list[Row]:
    """Segment every image file and DICOM study under ``folder``, and return the rows of the table in ``output``.

    ``psa`` is a CSV file or a mapping from case name to ng/mL, and ``references`` a folder of true labels. ``jobs``
    is the most scans to work on at once; with a Dask ``scheduler``, the cluster's threads set that instead.
    ``progress(stage, done)`` and ``notify(sentence)`` are called in this thread, and may raise to stop the run.
    Workers start with the interpreter ``python`` and call ``work``, which they must be able to import.
    A case that is refused or fails has that status in its row, and raises nothing. Each row also has the
    "source" that `read_scan` takes.
    """
    progress, notify = progress or (lambda stage, done: None), notify or (lambda sentence: None)
    root, output = Path(folder).resolve(), Path(output).resolve()
    if jobs is not None and (jobs < 1 or scheduler):
        raise InputError("The number of jobs must be at least 1, and cannot be given together with a scheduler.")
    _check_places(root, output, [library, references, None if isinstance(psa, Mapping) else psa])
    settings, caption = _settings(library, Parameters.of(parameters), atlases, frame)
    progress("Finding scans", 0.0)
    cases = _cases(root, psa, references, notify)

    with ExitStack() as stack:
        if scheduler:
            client = stack.enter_context(cluster.connect(scheduler))
            if not client.nthreads():
                notify("The cluster has no workers yet; the run waits for them.")
            run = partial(cluster.run_on_cluster, work, client=client)
        else:
            count = job_count(jobs)
            if jobs and count < jobs:
                notify(f"Running {count} of the {jobs} jobs asked for, as the free memory holds no more.")
            run = partial(run_locally, work, jobs=count, python=python)
        store = stack.enter_context(Store(output).opened())
        rows = _run(cases, settings, store, run, progress, notify)
        write_summary(output, rows, caption)
    return [row | {"source": case.source} for row, case in zip(rows, cases, strict=True)]


def _check_places(root: Path, output: Path, other_inputs: list[PathLike | None]) -> None:
    if not root.is_dir():
        raise InputError(f"There is no folder {root}; give the folder that holds the scans.")
    for path in (root, *(Path(path).resolve() for path in other_inputs if path)):
        if path in (output, output / TABLE, output / INDEX) or path.is_relative_to(output / CASES):
            raise InputError(f"The results would be written over the input {path}; give a separate output folder.")
    check_output(output)


def _settings(
    path: PathLike | None, parameters: Parameters, atlases: Iterable[str] | None, frame: int | None
) -> tuple[Settings, str]:
    """The checked settings, and a sentence on them for the index page."""
    library = load_library(path)
    chosen = None if atlases is None else tuple(atlas.id for atlas in library.only(atlases).atlases)
    place = None if path is None else Path(path).resolve()
    caption = f"Version {__version__}, library {library.name} ({library.fingerprint}), method {parameters.method}."
    return Settings(place, library.fingerprint, parameters.as_dict(), chosen, frame), caption


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _cases(
    root: Path, psa: PathLike | Mapping[str, float] | None, references: PathLike | None, notify: Notify
) -> list[Case]:
    """The cases under a folder, each with its PSA and reference."""

    @cache
    def holds_results(folder: Path) -> bool:
        return (folder.name == CASES and (folder.parent / MARKER).exists()) or (
            folder not in (root, folder.parent) and holds_results(folder.parent)
        )

    values = psa if psa is None or isinstance(psa, Mapping) else read_psa_list(psa)
    labels: dict[str, Path] = {}
    if references is not None:
        place = Path(references).resolve()
        # Among the scans, only its name tells a label.
        labels = find_references(
            place, lambda path: not holds_results(path.parent) and (is_label(path) or not root.is_relative_to(place))
        )
    taken = set(labels.values())
    cases = find_cases(root, lambda path: path not in taken and not holds_results(path.parent))
    if masks := [case.name for case in cases if is_volume(case.path) and is_label(case.path)]:
        notify(f"Left out, as their names mark them as labels: {_some(masks)}.")
    cases = [case for case in cases if case.name not in masks]
    if not cases:
        raise InputError(f"There are no scans under {root}; give a folder of NIfTI, NRRD, MetaImage or DICOM files.")

    def matched(named: Mapping[str, Any] | None, kind: str) -> dict[str, Any]:
        if not named:
            return {}
        found, unmatched = match(named, cases, kind)
        if unmatched:
            notify(f"No case fits the {kind} {_some(unmatched)}.")
        if without := [case.name for case in cases if case.name not in found]:
            notify(f"There is no {kind} for {_some(without)}.")
        return found

    psas, truths = matched(values, "PSA entry"), matched(labels, "reference")
    return [replace(case, psa=check_psa(psas.get(case.name)), reference=truths.get(case.name)) for case in cases]


def _key(case: Case, settings: Settings) -> str:
    """Changes with anything that could change the case's result, but not with where the files are kept."""
    facts = [__version__, vars(replace(settings, library=None)), case.psa, case.content_digests()]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _row(case: Case, cells: Row) -> Row:
    cells = cells | {"case": case.name, "scan": str(case.path), "psa": case.psa}
    return {column: cells.get(column) for column in COLUMNS}


def _run(
    cases: list[Case],
    settings: Settings,
    store: Store,
    run: Callable[[list[Job]], Outcomes],
    progress: Progress,
    notify: Notify,
) -> list[Row]:
    """The row of each case, from the store where that is up to date and otherwise from a worker."""
    keys, rows = {}, {}
    for position, case in enumerate(cases):
        progress("Checking for finished cases", position / len(cases))
        keys[case.name] = _key(case, settings)
        if (row := store.finished(case, keys[case.name])) is not None:
            rows[case.name] = _row(case, row)
            if edited := store.edited(case):
                notify(f"{_some(edited)} of {case.name} was edited; the table and report show the automatic result.")
    if rows:
        notify(f"Resuming: {len(rows)} of {len(cases)} cases are up to date.")

    jobs = [Job(case, settings, store.scratch(case)) for case in cases if case.name not in rows]
    if jobs:
        store.withdraw_summary()
        progress(f"Finished 0 of {len(jobs)} cases", 0.0)
    with closing(run(jobs)) as outcomes:
        for count, (index, outcome) in enumerate(outcomes, 1):
            case = jobs[index].case
            if isinstance(outcome, Exception):
                store.discard(case)
                status = "refused" if isinstance(outcome, InputError) else "failed"
                rows[case.name] = _row(case, {"status": status, "message": str(outcome)})
            else:
                rows[case.name] = _row(case, outcome | {"folder": f"{CASES}/{case.folder_name}"})
                store.commit(case, keys[case.name], rows[case.name])
            progress(f"Finished {count} of {len(jobs)} cases", count / len(jobs))
    return [rows[case.name] for case in cases]
