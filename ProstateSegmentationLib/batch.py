"""Segmenting a cohort: every scan under a folder, in parallel, resuming where an earlier run stopped."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from . import __version__
from ._shared.files import PathLike
from ._shared.progress import Progress
from .atlas.library import load_library
from .cohort import cluster, released
from .cohort.cases import Case
from .cohort.exports import DATASET, check_exports
from .cohort.finding import Run, find_cases, is_volume
from .cohort.job import Job, Settings
from .cohort.matching import find_references, match_psa, match_references
from .cohort.memory import job_count
from .cohort.psa import PsaList, read_psa_list
from .cohort.running import Notify, Request, run_cases, some
from .cohort.store import CASES, MARKER, Store, check_output
from .cohort.summary import INDEX, TABLE
from .cohort.table import Row
from .cohort.work import do_job
from .cohort.workers import TIMEOUT_S, run_locally
from .errors import InputError
from .io.labels.roles import parse_meaning
from .io.pairing import is_label
from .parameters import Parameters
from .results.measurements import check_psa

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
    if labels is not None:
        parse_meaning(labels)
    _check_places(root, output, [library, references, None if isinstance(psa, Mapping) else psa])
    settings, caption = _settings(library, Parameters.of(parameters), atlases, frame)
    request = Request(root, settings, caption, check_exports(export), labels, psa is not None, references is not None)
    progress("Finding scans", 0.0)
    store = Store(output)
    count = job_count(jobs)
    run_here = partial(run_locally, jobs=count, python=python)
    cases = _cases(root, store, psa, references, notify, run_here if count > 1 else None)

    with ExitStack() as stack:
        if scheduler:
            client = stack.enter_context(cluster.connect(scheduler))
            if not client.nthreads():
                notify("The cluster has no workers yet; the run waits for them.")
            run = partial(cluster.run_on_cluster, work, client=client, timeout_s=timeout_s)
        else:
            if jobs and count < jobs:
                notify(f"Running {count} of the {jobs} jobs asked for, as the free memory holds no more.")
            run = partial(run_here, work, timeout_s=timeout_s)
        rows = run_cases(cases, request, stack.enter_context(store.held()), run, progress, notify)
    return [{"outdated": False} | row | {"source": case.source} for row, case in zip(rows, cases, strict=True)]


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


def _settings(
    path: PathLike | None, parameters: Parameters, atlases: Iterable[str] | None, frame: int | None
) -> tuple[Settings, str]:
    """The checked settings, and a sentence on them for the index page."""
    library = load_library(path)
    chosen = None if atlases is None else tuple(atlas.id for atlas in library.only(atlases).atlases)
    place = None if path is None else Path(path).resolve()
    caption = f"Version {__version__}, library {library.name} ({library.fingerprint}), method {parameters.method}."
    return Settings(place, library.fingerprint, parameters.as_dict(), chosen, frame), caption


def _holds_results(folder: Path) -> bool:
    return folder.name in (CASES, DATASET) and (folder.parent / MARKER).exists()


def _cases(
    root: Path,
    store: Store,
    psa: PathLike | Mapping[str, float] | None,
    references: PathLike | None,
    notify: Notify,
    run: Run | None,
) -> list[Case]:
    """The cases under a folder, each with its PSA and reference."""

    def known(name: str) -> str | None:
        record = store.record(name)
        return (record.first_file or released.scan_place(record)) if record else None

    if isinstance(psa, Mapping):
        entries = PsaList({str(name): check_psa(value) for name, value in psa.items()})
    else:
        entries = PsaList({}) if psa is None else read_psa_list(psa)
    truths = {} if references is None else _references(Path(references).resolve(), root)
    taken = set(truths.values())
    cases = find_cases(root, lambda path: path not in taken and not _holds_results(path), known, run)
    if masks := [case.name for case in cases if is_volume(case.path) and is_label(case.path)]:
        notify(f"Left out, as their names mark them as labels: {some(masks)}.")
    left_out = set(masks)
    cases = [case for case in cases if case.name not in left_out]
    if not cases:
        raise InputError(f"There are no scans under {root}; give a folder of NIfTI, NRRD, MetaImage or DICOM files.")

    def values(named: Mapping[str, Any], keys: dict[str, str], kind: str) -> dict[str, Any]:
        used = set(keys.values())
        if unused := [key for key, value in named.items() if value is not None and key not in used]:
            notify(f"No case fits the {kind} {some(unused)} for certain.")
        if without := [case.name for case in cases if case.name not in keys]:
            notify(f"There is no {kind.removesuffix(' entry')} for {some(without)}.")
        return {name: named[key] for name, key in keys.items()}

    psas = values(entries.values, match_psa(entries, cases), "PSA entry") if entries.values else {}
    paths = values(truths, match_references(truths, cases), "reference") if truths else {}
    return [replace(case, psa=psas.get(case.name), reference=paths.get(case.name)) for case in cases]


def _references(folder: Path, root: Path) -> dict[str, Path]:
    def wanted(path: Path) -> bool:
        if any(_holds_results(parent) for parent in path.parents if folder in parent.parents):
            return False
        # Among the scans, only its name or its being a SEG or RTSTRUCT tells a label.
        return not root.is_relative_to(folder) or is_label(path)

    return find_references(folder, wanted)
