"""Reading and checking all that a run is given: its library, its scans, its PSA list and its references."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from ... import __version__
from ...atlas.library import load_library
from ...errors import InputError
from ...io.labels.roles import parse_meaning
from ...io.pairing import is_label
from ...result.psa import check_psa
from ..inputs.case import Case
from ..inputs.finding import find_cases, is_volume
from ..inputs.matching import find_references, match_psa, match_references, psa_values
from ..inputs.psa import PsaList, read_psa_list
from ..layout import CASES, DATASET, MARKER
from ..sentences import Notify, some
from ..store.folder import Store
from ..store.job import Settings
from .arguments import Inputs
from .workers import run_locally


def read_settings(inputs: Inputs) -> tuple[Settings, str]:
    """What the cases will be segmented with, and a sentence on it; or else a refusal."""
    if inputs.labels is not None:
        parse_meaning(inputs.labels)
    library, parameters = load_library(inputs.library), inputs.parameters
    chosen = None if inputs.atlases is None else tuple(atlas.id for atlas in library.only(inputs.atlases).atlases)
    settings = Settings(inputs.library, library.fingerprint, parameters, chosen, inputs.frame)
    caption = f"Version {__version__}, library {library.name} ({library.fingerprint}), method {parameters['method']}."
    return settings, caption


def _holds_results(folder: Path) -> bool:
    return folder.name in (CASES, DATASET) and (folder.parent / MARKER).exists()


def read_cases(inputs: Inputs, notify: Notify) -> list[Case]:
    """The cases under a folder, each with its PSA and reference."""
    root, psa, references, store = inputs.root, inputs.psa, inputs.references, Store(inputs.output)

    def known(name: str) -> str | None:
        record = store.record(name)
        return record.first_file if record else None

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

    def report(kind: str, given: Iterable[str], keys: dict[str, str], served: Collection[str]) -> None:
        used = set(keys.values())
        if unused := [key for key in given if key not in used]:
            notify(f"No case fits the {kind} {some(unused)} for certain.")
        if without := [case.name for case in cases if case.name not in served]:
            notify(f"There is no {kind.removesuffix(' entry')} for {some(without)}.")

    psas, paths = {}, {}
    if entries.values:
        keys = match_psa(entries, cases)
        psas = psa_values(entries, keys, cases)
        report("PSA entry", entries.stated, keys, psas)
    if truths:
        keys = match_references(truths, cases)
        paths = {name: truths[key] for name, key in keys.items()}
        report("reference", truths, keys, paths)
    return [replace(case, psa=psas.get(case.name), reference=paths.get(case.name)) for case in cases]


def _references(folder: Path, root: Path) -> dict[str, Path]:
    def wanted(path: Path) -> bool:
        if any(_holds_results(parent) for parent in path.parents if folder in parent.parents):
            return False
        # Among the scans, only its name or its being a SEG or RTSTRUCT tells a label.
        return not root.is_relative_to(folder) or is_label(path)

    return find_references(folder, wanted)
