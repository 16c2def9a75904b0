"""Which cases are visits of one patient, and in what order."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from .case import Case
from .digests import digest_of

Item = TypeVar("Item")

#: What anonymisers write for everybody.
_PLACEHOLDER = re.compile(r"[\W_0]*(anon|anonymous|anonymi[sz]ed|deidentified|unknown|none|patient|removed)?[\W_0]*")


class Visit(NamedTuple):
    """A case, as far as its place among a patient's studies needs."""

    name: str
    #: From `patient_key`.
    patient: str
    #: As 2020-01-31; empty if unknown.
    date: str

    @classmethod
    def of(cls, case: Case) -> "Visit":
        return cls(case.name, patient_key(case.patient_id), case.study_date)

    @property
    def is_dated(self) -> bool:
        return bool(self.patient and self.date)


def patient_key(patient_id: str) -> str:
    """Stands for a DICOM PatientID in the records. Empty if the ID tells nobody apart."""
    return "" if _PLACEHOLDER.fullmatch(patient_id.lower()) else digest_of(patient_id)[:16]


def by_patient(visits: Iterable[Visit]) -> dict[str, list[Visit]]:
    """Each patient's dated visits, the oldest first."""
    patients = defaultdict(list)
    for visit in sorted(visits, key=lambda visit: visit.date):
        if visit.is_dated:
            patients[visit.patient].append(visit)
    return dict(patients)


def in_date_order(items: Sequence[Item], visit_of: Callable[[Item], Visit]) -> list[Item]:
    """The items in their order, except that each patient's visits fill that patient's places oldest first."""
    visits = [visit_of(item) for item in items]
    named = {visit.name: item for visit, item in zip(visits, items, strict=True)}
    waiting = {patient: iter(some) for patient, some in by_patient(visits).items()}
    return [named[next(waiting[visit.patient]).name if visit.is_dated else visit.name] for visit in visits]
