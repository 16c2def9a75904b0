"""Running the fusion of a result again, with other settings."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .._shared.progress import Progress, Stages
from ..corrections.history import History
from ..corrections.outline import Start
from ..errors import InputError
from ..imaging.window import Window
from ..parameters import Parameters
from ..result.case import Result
from ..result.editing import reconcile, with_step
from ..result.margins import regrown
from ..stages.locate import Location, NoGlandError
from .job import Job, automatic_result
from .level_set import grown_start
from .stage_maps import StageMaps

_SAME_PLACE_MM = 30.0


def fuse_again(
    result: Result, parameters: Parameters | Mapping[str, Any] | None = None, *, progress: Progress | None = None
) -> Result:
    """A result with other settings of the method, and with its `stages`.

    If it has its stages already, and the same atlases would be registered, only the fusion runs. Lesions, the PSA and
    Undo stay, and any level-set seed and corrections are applied to the new outline.

    Parameters
    ----------
    result
        From `segment`, corrected or not.
    parameters
        `Parameters`, or a dictionary of the values to change. With no change, the result only gains its stages.
    progress
        As for `segment`.

    Raises
    ------
    InputError
        If the library has changed since, or other settings are asked for an outline that the fusion does not draw.
    """
    if not isinstance(parameters, Parameters):
        parameters = replace(result.parameters, **(parameters or {}))
    result, stages = reconcile(result), Stages(progress)
    job = Job.of(result, parameters, stages)
    _check(result, job)
    if isinstance(result.stages, StageMaps) and result.stages.can_start(job):
        estimate = job.fuse(result.stages.registration)
    else:
        estimate = job.estimate(_locate(job, result))
    if parameters != result.parameters:
        result = _with_automatic(result, automatic_result(job, estimate, marked=True))
    stages.end()
    return replace(result, stages=StageMaps(job, estimate))


def _locate(job: Job, result: Result) -> Location:
    """Where the result's automatic outline is, even if only a person's curve led the search there."""
    window = Window.around([result.history.starts[0].outline.gland], 0, on=job.scan.image)
    centre_mm = job.upright.from_lps(window.to_lps(window.grid.centre_mm))
    with suppress(NoGlandError):
        location = job.locate(None)
        if np.linalg.norm(location.centre_mm - centre_mm) < _SAME_PLACE_MM:
            return location
    return job.locate(centre_mm)


def _check(result: Result, job: Job) -> None:
    history = result.history
    if history.automatic is None or result.library is None:
        raise InputError("This outline came from elsewhere, so it has no stages; segment the scan to see them.")
    if job.provenance["fingerprint"] != result.library["fingerprint"]:
        raise InputError("The library that made this outline has changed or gone; segment the scan again.")
    if job.parameters == result.parameters:
        return
    if result.prior and result.prior.carried_share:
        raise InputError("This outline was carried over from the prior; segment without it to compare settings.")
    if history.step.start != 0 and not _is_grown(history.start):
        raise InputError("The fusion no longer draws this outline; undo what replaced it, or segment the scan again.")


def _is_grown(start: Start) -> bool:
    """Whether the level set settled on it from a seed."""
    return bool(start.level_set and start.level_set.seed and not start.by_person)


def _with_automatic(result: Result, automatic: Result) -> Result:
    """Put another automatic outline under every step of a result's history."""
    first, old = automatic.history.start, result.history
    starts = [first]
    for start in old.starts[1:]:
        seed = start.level_set.seed if start.level_set and _is_grown(start) else None
        starts.append(grown_start(automatic, first, seed) if seed else start)
    # A step without an outline works it out when Undo returns to it.
    steps = [
        step if starts[step.start] is old.starts[step.start] else replace(step, outline=None) for step in old.steps
    ]
    present = automatic
    if old.step.start or result.corrections:
        present = with_step(automatic, starts[old.step.start], result.corrections)
    steps[old.position] = replace(old.step, outline=present.history.outline)
    return replace(
        result,
        gland=present.gland,
        zones=present.zones,
        regions=regrown(result.regions, old.outline, present.history.outline),
        quality=present.quality,
        corrected=present.corrected,
        contributions=automatic.contributions,
        parameters=automatic.parameters,
        library=automatic.library,
        timings_s=automatic.timings_s,
        history=History(tuple(starts), tuple(steps), old.position),
        approval=None,
    )
