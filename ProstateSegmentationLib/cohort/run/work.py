"""What a worker process does. The process that asks for it need import nothing heavy."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..inputs.case import Case, input_digest
from ..store.job import Job, Settings
from ..store.rows import Row
from .arguments import Inputs


class Cohort(NamedTuple):
    """What a run's `Inputs` hold."""

    settings: Settings
    #: A sentence on them for the index page.
    caption: str
    cases: list[Case]
    #: What the user should know, such as a PSA that fits no case.
    notes: list[str]


def read_inputs(inputs: Inputs) -> Cohort:
    """Find the cases, and check all that they will be segmented with."""
    from .reading import read_cases, read_settings

    notes: list[str] = []
    return Cohort(*read_settings(inputs), read_cases(inputs, notes.append), notes)


def prepare(inputs: Inputs) -> tuple[Settings, str]:
    """Check what cases will be segmented with, and load it, so that the first is as quick as the rest."""
    from .reading import read_settings
    from .segmenting import cached_library

    settings, caption = read_settings(inputs)
    cached_library(settings.library, settings.library_fingerprint)
    return settings, caption


def read_study(place: tuple[Path, str]) -> Case:
    """The case of this name below this cohort's folder, with its digest."""
    from ..inputs.finding import find_study

    case = find_study(*place)
    return replace(case, digest=input_digest(case))


def do_job(job: Job) -> Row:
    """Segment a case, unless its outline stands, and write its files. Returns its cells of the table."""
    from .segmenting import rewrite_case, segment_case

    return rewrite_case(job) if job.keeps_outline else segment_case(job)
