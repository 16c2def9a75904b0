"""Giving each case its PSA and its reference label, where it is certain whose they are."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import date
from pathlib import Path

from ...errors import InputError
from ...io.case_names import Fits, Forms, match_names
from ...io.dicom.files import files_under
from ...io.dicom.header import read_header
from ...io.formats import suffix
from ...io.labels.opening import is_dicom_label
from .case import Case
from .dates import read_dates
from .finding import is_volume
from .psa import PsaList
from .visits import Visit, by_patient

#: A dated PSA is not taken for a study that is further from it.
NEAR_DAYS = 183


def find_references(folder: Path, wanted: Callable[[Path], bool]) -> dict[str, Path]:
    """The label files under a folder, by their path below it."""
    paths = [path for path in files_under(folder) if wanted(path) and (is_volume(path) or is_dicom_label(path))]
    if not paths:
        raise InputError(f"There are no reference labels in {folder}; give a folder of masks named as the scans are.")
    return {path.relative_to(folder).as_posix(): path for path in paths}


def match_psa(entries: PsaList, cases: Sequence[Case]) -> dict[str, str]:
    """The entry of a PSA list for each case that has one, by the case's name or its DICOM PatientID.

    Entries without a value count too, as they show who else a name could mean. In a list with dates, one entry may
    serve all the studies of a patient; see `psa_values`.
    """
    written = _with_lost_zeros(entries.values, cases)
    values = {key: entries.values[entry] for key, entry in written.items()}
    visits = _visits(cases) if entries.dated else {}
    by_id = {
        key: [name] for key, name in _unique((one.patient_id, one.name) for one in cases if one.patient_id).items()
    }
    by_id |= {case.patient_id: visits[case.name] for case in cases if case.name in visits}
    ids = {name: [key] for key in values for name in by_id.get(key, ())}
    if ids and entries.keyed_by == "patient id":
        # A name may still serve a scan that has no ID.
        taken = {case.patient_id for case in cases}
        others = [key for key in values if key not in taken]
        fits = _by_name(others, [case for case in cases if not case.patient_id], "PSA entry") | ids
    else:
        fits = _by_name(values, cases, "PSA entry", visits)
        if ids and not (fits and entries.keyed_by == "case"):
            _check_agreement(fits, ids)
            fits = ids | fits
    _check_any(fits, cases, "PSA entry")
    matched, with_value = {}, set(entries.stated)
    for case, keys in fits.items():
        stated = [key for key in keys if written[key] in with_value]
        different = {key if values[key] is None else values[key]: key for key in stated}
        _check_one(case, list(different.values()), "PSA entry")
        if stated == keys:
            matched[case] = written[keys[0]]
    return matched


def psa_values(entries: PsaList, keys: dict[str, str], cases: Sequence[Case]) -> dict[str, float | None]:
    """Each case's PSA, from the entries that `match_psa` gave.

    Where an entry has several values, or serves several studies, each value belongs to the study nearest its date.
    A study takes the nearest of its own, if that is within `NEAR_DAYS`.
    """
    served = defaultdict(list)
    for case in cases:
        if case.name in keys:
            served[keys[case.name]].append(case)
    single = {key for key, studies in served.items() if len(studies) == 1 and entries.values[key] is not None}
    values = {served[key][0].name: entries.values[key] for key in single}
    if len(single) == len(served):
        return values
    try:
        dates = read_dates([text for key in served if key not in single for text in entries.dated[key]])
    except InputError as refusal:
        raise InputError(f"In the PSA list, {refusal}") from refusal
    for key in served.keys() - single:
        if undated := [case.name for case in served[key] if not case.study_date]:
            raise InputError(f"The PSA list has several values for {undated[0]!r}, whose scan has no date; keep one.")
        days = {case.name: date.fromisoformat(case.study_date) for case in served[key]}
        # The furthest first, so that the nearest stays. Of two as near, the one before the scan.
        offers = []
        for text, value in entries.dated[key].items():
            distance, name = min((abs((dates[text] - day).days), name) for name, day in days.items())
            offers.append((distance, dates[text], name, value))
        for distance, _, name, value in sorted(offers, key=lambda offer: offer[:2], reverse=True):
            if distance <= NEAR_DAYS:
                values[name] = value
    return values


def _visits(cases: Sequence[Case]) -> dict[str, list[str]]:
    """For each study of a patient who has several, all on different days, the names of them all."""
    series = [visits for visits in by_patient(map(Visit.of, cases)).values() if len(visits) > 1]
    distinct = [visits for visits in series if len({visit.date for visit in visits}) == len(visits)]
    return {visit.name: [other.name for other in visits] for visits in distinct for visit in visits}


def _with_lost_zeros(keys: Collection[str], cases: Sequence[Case]) -> dict[str, str]:
    """Each key, under the name that it had before a spreadsheet turned 007 into 7.

    That is certain only if no key has kept a leading zero, and the cases spell the number in one way.
    """
    if any(re.fullmatch(r"0\d+", key) for key in keys):
        return {key: key for key in keys}
    words = {word for case in cases for word in (case.patient_id, *Forms.of(case.name).plain) if word.isdigit()}
    spellings = _unique((word.lstrip("0"), word) for word in words)
    return {spellings.get(key, key): key for key in keys}


def match_references(references: dict[str, Path], cases: Sequence[Case]) -> dict[str, str]:
    """The reference of each case that has one.

    A SEG or RTSTRUCT whose name fits no case is known by its study, if one case and one reference alone have that.
    """
    fits = _by_name(references, cases, "reference")
    named = {key for keys in fits.values() for key in keys}
    headers = {key: read_header(path) for key, path in references.items() if not is_volume(path)}
    keys_by_study = _unique((one.tags.get("StudyInstanceUID", ""), key) for key, one in headers.items() if one)
    for study, case in _unique((case.study_uid, case.name) for case in cases if case.study_uid).items():
        if study in keys_by_study and keys_by_study[study] not in named:
            fits.setdefault(case, [keys_by_study[study]])
    _check_any(fits, cases, "reference")
    for case, keys in fits.items():
        _check_one(case, keys, "reference")
    return {case: keys[0] for case, keys in fits.items()}


def _unique(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The pairs whose first member occurs once."""
    groups = defaultdict(list)
    for key, name in pairs:
        groups[key].append(name)
    return {key: names[0] for key, names in groups.items() if len(names) == 1}


def _check_any(fits: Fits, cases: Sequence[Case], kind: str) -> None:
    if not fits:
        raise InputError(
            f"No {kind} fits any case for certain; name them as the cases are named, such as {cases[0].name!r}."
        )


def _check_one(case: str, keys: list[str], kind: str) -> None:
    if len(keys) > 1:
        raise InputError(f"The case {case!r} fits both the {kind} {keys[0]!r} and {keys[1]!r}; keep one.")


def _check_agreement(names: Fits, ids: Fits) -> None:
    named = {key: case for case, keys in names.items() for key in keys}
    for case, (key,) in ids.items():
        if ids.get(named.get(key, case)) != [key] or key not in names.get(case, [key]):
            raise InputError(
                f"The PSA entries fit the names and the PatientIDs of the cases differently, as for {case!r}; "
                "head that column 'case' or 'PatientID'."
            )


def _by_name(keys: Collection[str], cases: Sequence[Case], kind: str, visits: Fits | None = None) -> Fits:
    return match_names(keys, {case.name: suffix(case.path) for case in cases}, kind, visits)
