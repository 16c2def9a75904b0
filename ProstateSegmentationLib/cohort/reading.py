"""Reading and checking all that a run is given: its library, its scans, its PSA list and its references."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from .. import __version__
from ..atlas.library import load_library
from ..errors import InputError
from ..io.labels.roles import parse_meaning
from ..io.pairing import is_label
from ..result.psa import check_psa
from . import released
from .cases import Case
from .exports import DATASET
from .finding import find_cases, is_volume
from .job import Cohort, Inputs, Settings
from .matching import find_references, match_psa, match_references
from .psa import PsaList, read_psa_list
from .running import Notify, some
from .store import CASES, MARKER, Store
from .workers import run_locally


def read_cohort(inputs: Inputs) -> Cohort:
    """Everything that a run needs before it writes, or else a refusal."""
    if inputs.labels is not None:
        parse_meaning(inputs.labels)
    library, parameters = load_library(inputs.library), inputs.parameters
    chosen = None if inputs.atlases is None else tuple(atlas.id for atlas in library.only(inputs.atlases).atlases)
    settings = Settings(inputs.library, library.fingerprint, parameters, chosen, inputs.frame)
    caption = f"Version {__version__}, library {library.name} ({library.fingerprint}), method {parameters['method']}."
    notes: list[str] = []
    return Cohort(settings, caption, _cases(inputs, notes.append), notes)


def _holds_results(folder: Path) -> bool:
    return folder.name in (CASES, DATASET) and (folder.parent / MARKER).exists()


def _cases(inputs: Inputs, notify: Notify) -> list[Case]:
    """The cases under a folder, each with its PSA and reference."""
    root, psa, references, store = inputs.root, inputs.psa, inputs.references, Store(inputs.output)

    def known(name: str) -> str | None:
        record = store.record(name)
        return (record.first_file or released.scan_place(record)) if record else None

    if isinstance(psa, Mapping):
        entries = PsaList({str(name): check_psa(value) for name, value in psa.items()})
    else:
        entries = PsaList({}) if psa is None else read_psa_list(psa)
    truths = {} if references is None else _references(references, root)
    taken = set(truths.values())
    run = partial(run_locally, jobs=inputs.jobs, python=inputs.python) if inputs.jobs > 1 else None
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
