"""Drafts: a reviewer's result as one small file, which is quick enough to write after every click.

The newest draft stands for its case until the case's files have been written from it. Each has a name of its own, so
a reviewer needs no lock, and one that comes while another process writes the files is not lost.
"""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from .._shared.files import replacing
from ..errors import InputError

_NAME = ".draft-{}-{}.json"


class Draft(NamedTuple):
    #: The names of all the drafts that it stands for. Its own is the last.
    files: list[str]
    #: In ng/mL.
    psa: float | None
    #: As `saved.packed` gives it.
    content: dict[str, Any]


def draft_files(folder: Path) -> list[str]:
    """The names of the drafts in a case's folder, the oldest first."""
    return sorted(path.name for path in folder.glob(_NAME.format("[0-9]" * 6, "????????")))


def read_draft(folder: Path) -> Draft | None:
    """The newest draft in a case's folder, if it has any."""
    while files := draft_files(folder):
        try:
            return Draft(files, **json.loads((folder / files[-1]).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            # If it is gone, another process has just written the case's files from it.
            if files[-1] in draft_files(folder):
                raise InputError(f"{folder / files[-1]} cannot be read; restore it, or delete it.") from error
    return None


def write_draft(folder: Path, psa: float | None, content: dict[str, Any]) -> str:
    """Add a draft, and return its name."""
    number = max((int(file.split("-")[1]) for file in draft_files(folder)), default=0) + 1
    name = _NAME.format(f"{number:06}", os.urandom(4).hex())
    with replacing(folder / name) as scratch:
        scratch.write_text(json.dumps({"psa": psa, "content": content}), "utf-8")
    return name
