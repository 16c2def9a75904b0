"""The cases in an output folder, kept so that a kill at any moment loses only the work in progress.

A case's new files are written in a scratch folder, with a record of their hashes. One rename then puts that folder in
the case's own, as ``.next``, and from there they move into place. Whoever next holds the output finishes that move.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from .._shared.files import check_writable, exclusive, replacing, scratch_folder
from ..errors import InputError
from .cases import file_digest, folder_name
from .drafts import Draft, draft_files, read_draft
from .exports import DATASET, place
from .summary import GLAND, INDEX, REGION, SCENE, TABLE, ZONES
from .table import COLUMNS, Row

#: A folder with this file holds results, and is never searched for scans.
MARKER = ".prostate-seg-batch"
CASES = "cases"
RECORD = ".record.json"
#: The rest of the result, and which scan it is of. Unlike the record, it is read only to load a case.
STATE = ".result.json"
_NEXT = ".next"


@dataclass(frozen=True)
class Record:
    """What a case's files were made from, and what they were when they were written."""

    #: Hashes, by the file's name.
    files: dict[str, str] = field(default_factory=dict)
    row: Row = field(default_factory=dict)
    #: A hash of the scan's files, and one of the version, library and parameters.
    scan: str = ""
    settings: str = ""
    #: Below the cohort's folder. It tells the case from a namesake.
    first_file: str = ""
    version: str = ""
    #: Whether a person gave the PSA in review, so that no list replaces it.
    typed_psa: bool = False
    reference: str | None = None
    reference_digest: str = ""
    labels: str | None = None
    exports: list[str] = field(default_factory=list)
    #: The `Saved.revision` that these files show, if they were written from a draft or from edited masks.
    follows: str = ""
    #: The hash of the Slicer scene that was made from these files.
    scene: str = ""
    #: Only release 0.2.0 wrote this, and of the rest only the files and the row.
    key: str = ""

    @property
    def reviewed(self) -> bool:
        return self.row["review"] != "automatic"


class Saved(NamedTuple):
    """A case in the output, with whatever people have changed since its files were written."""

    folder: Path
    record: Record
    draft: Draft | None
    #: The hash of each mask that another program has changed.
    edited: dict[str, str]

    @property
    def is_changed(self) -> bool:
        return bool(self.draft or self.edited)

    @property
    def psa(self) -> float | None:
        return self.draft.psa if self.draft else self.record.row["psa"]

    @property
    def typed_psa(self) -> bool:
        return self.record.typed_psa or self.psa != self.record.row["psa"]

    @property
    def revision(self) -> str:
        """Changes with the case, but not when its files merely catch up with a draft or an edit."""
        if self.draft:
            return self.draft.files[-1]
        return digest_of(self.edited) if self.edited else self.record.follows or self.record.row["revision"]


def digest_of(facts: Any) -> str:
    """A hash of JSON values."""
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def read_record(folder: Path, name: str = RECORD) -> Record | None:
    """The record in a case's folder, if it has a whole one."""
    try:
        record = Record(**json.loads((folder / name).read_bytes()))
        if not all(folder in Path(os.path.normpath(folder / file)).parents for file in record.files):
            return None
        earlier = {"review": "automatic", "automatic_volume_ml": record.row["volume_ml"]}
    except (OSError, ValueError, KeyError, TypeError):
        return None
    row = dict.fromkeys(COLUMNS) | earlier | record.row | {"revision": digest_of(record.files)[:16]}
    return replace(record, row=row)


def read_state(folder: Path) -> dict[str, Any]:
    """A case's `STATE`."""
    try:
        return dict(json.loads((folder / STATE).read_bytes()))
    except (OSError, ValueError) as error:
        raise InputError(f"{folder / STATE} is missing or damaged; restore it.") from error


def _edited_masks(folder: Path, record: Record) -> dict[str, str]:
    masks = (name for name in record.files if name in (GLAND, ZONES) or name.startswith(REGION))
    return {name: digest for name in masks if (digest := file_digest(folder / name)) not in (record.files[name], "")}


def check_output(output: Path) -> None:
    """Refuse a folder in which a run would replace files that it did not write."""
    if output.exists() and not output.is_dir():
        raise InputError(f"The output {output} is a file; give a folder.")
    for name in (CASES, TABLE, INDEX, DATASET):
        if (output / name).exists() and not (output / MARKER).exists():
            raise InputError(
                f"The folder {output} already has a {name} that no batch run wrote; choose another folder."
            )


class Store:
    """The cases in an output folder. Change them only within `held`."""

    def __init__(self, output: Path) -> None:
        self.output = output
        self._stages: Iterator[Path] = iter(())

    @contextmanager
    def held(self, wait_s: float = 0) -> Iterator["Store"]:
        """Hold the folder against other runs and reviewers, and finish or clear what a killed one left."""
        with ExitStack() as stack:
            try:
                self.output.mkdir(parents=True, exist_ok=True)
                stack.enter_context(exclusive(self.output / MARKER, wait_s))
                (self.output / CASES).mkdir(exist_ok=True)
                scratch = stack.enter_context(scratch_folder(self.output))
            except OSError as error:
                raise InputError(f"Cannot write in {self.output} ({error.strerror}); choose another folder.") from error
            # The scratch folder of release 0.2.0.
            for left in self.output.glob(".partial-" + "[0-9a-f]" * 32):
                shutil.rmtree(left, ignore_errors=True)
            for folder in self.unfinished():
                _move_into_place(folder)
            self._stages = (scratch / str(number) for number in count())
            yield self

    def unfinished(self) -> list[Path]:
        """The folders of the cases whose files were being moved when a writer was killed."""
        return [path.parent for path in self.output.glob(f"{CASES}/*/{_NEXT}")]

    def folder(self, name: str) -> Path:
        return self.output / CASES / folder_name(name)

    def record(self, name: str) -> Record | None:
        return read_record(self.folder(name))

    def saved(self, name: str) -> Saved | None:
        """A case, if it has a result. A draft that cannot be read is refused."""
        # In this order, as a draft is deleted only after the record that follows it is in place.
        folder = self.folder(name)
        draft, record = read_draft(folder), read_record(folder)
        return Saved(folder, record, draft, _edited_masks(folder, record)) if record else None

    def is_changed(self, name: str) -> bool:
        """Whether a case has a draft or an edited mask that its other files do not show yet."""
        folder, record = self.folder(name), self.record(name)
        return bool(record and (draft_files(folder) or _edited_masks(folder, record)))

    def stage(self) -> Path:
        """A new folder to write a case in."""
        folder = next(self._stages)
        folder.mkdir()
        return folder

    def commit(self, stage: Path, record: Record, drafts: Sequence[str] = ()) -> Row:
        """Replace a case's files, and its ``drafts``, by those in ``stage``, all or none. Returns its row."""
        name = record.row["case"]
        folder = self.folder(name)
        paths = {path.relative_to(stage).as_posix(): path for path in stage.rglob("*") if path.is_file()}
        row = record.row | {"folder": f"{CASES}/{folder.name}"}
        files = {file: file_digest(path) for file, path in paths.items()}
        with _explained(folder):
            (stage / RECORD).write_text(json.dumps(asdict(record) | {"files": files, "row": row}), "utf-8")
            for path in (*paths.values(), stage / RECORD):
                with path.open("rb+") as written:
                    os.fsync(written.fileno())
            for file in {*files, *(self.record(name) or Record()).files}:
                if place(folder, file).exists():
                    check_writable(place(folder, file))
            folder.mkdir(exist_ok=True)
            stage.rename(folder / _NEXT)
        _move_into_place(folder)
        with _explained(folder):
            for draft in drafts:
                (folder / draft).unlink(missing_ok=True)
        return (self.record(name) or record).row

    def record_scene(self, name: str) -> None:
        """Note that the case's scene is as it was made, so that it may be deleted once it is out of date."""
        path = self.folder(name) / RECORD
        fields = json.loads(path.read_bytes()) | {"scene": file_digest(path.with_name(SCENE))}
        with replacing(path) as scratch:
            scratch.write_text(json.dumps(fields), "utf-8")


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write in {folder} ({error.strerror}); close its files and try again.") from error


def _move_into_place(folder: Path) -> None:
    """Replace a case's files by those in its ``.next``. A file that a person changed is kept under another name."""
    with _explained(folder):
        if new := read_record(folder, f"{_NEXT}/{RECORD}"):
            old = read_record(folder) or Record()
            for file, ours in ({SCENE: old.scene} | dict.fromkeys(new.files, "") | old.files).items():
                staged, target = folder / _NEXT / file, place(folder, file)
                if file in new.files and not staged.exists():
                    continue
                if (digest := file_digest(target)) not in ("", ours, new.files.get(file)):
                    target.replace(folder / f"edited-{digest[:8]}-{Path(file).name}")
                if file in new.files:
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with suppress(OSError):
                        shutil.copymode(target, staged)
                    staged.replace(target)
                else:
                    target.unlink(missing_ok=True)
            (folder / _NEXT / RECORD).replace(folder / RECORD)
        shutil.rmtree(folder / _NEXT)
