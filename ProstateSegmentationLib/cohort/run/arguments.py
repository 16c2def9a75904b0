"""The arguments of a run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._shared.files import PathLike
from ...errors import InputError
from ...parameters import Parameters

LONGEST_TIMEOUT_S = 10**6


@dataclass(frozen=True)
class Inputs:
    """The arguments of `segment_folder` that have yet to be read. The folders' paths are absolute."""

    root: Path
    output: Path
    library: Path | None
    parameters: dict[str, Any]
    atlases: Iterable[str] | None
    frame: int | None = None
    psa: PathLike | Mapping[str, float] | None = None
    references: Path | None = None
    labels: str | None = None
    #: How many processes may read DICOM headers, and their interpreter.
    jobs: int = 1
    python: str | None = None

    @classmethod
    def of(
        cls,
        root: Path,
        output: Path,
        library: PathLike | None,
        parameters: Parameters | Mapping[str, Any] | None,
        atlases: Iterable[str] | None,
    ) -> "Inputs":
        """With the method's arguments in any form that `segment` takes."""
        path = None if library is None else Path(library).resolve()
        ids = atlases if atlases is None or isinstance(atlases, str) else list(atlases)
        return cls(root, output, path, Parameters.of(parameters).as_dict(), ids)


def check_timeout(timeout_s: float) -> None:
    """Refuse a time for a case that a timer cannot keep."""
    if not 0 < timeout_s <= LONGEST_TIMEOUT_S:
        raise InputError(f"The time allowed for a case must be above 0 and at most {LONGEST_TIMEOUT_S:,} seconds.")
