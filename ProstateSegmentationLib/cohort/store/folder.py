"""The cases in a batch folder, kept so that a kill at any moment loses only the work in progress.

A case's new files are written in a scratch folder, with a record of their hashes. Under the case's own lock, and only
if nobody has changed the case meanwhile, one rename puts that folder in the case's own, as ``.next``. From there the
files move into place. After a kill, whoever next reads the case finishes that move.
"""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..._shared.files import check_writable, exclusive, explained, move, remove, scratch_folder, write_bytes
from ...errors import InputError
from ..inputs.digests import file_digest
from ..layout import (
    CASES,
    GLAND,
    MARKER,
    OVERVIEW,
    RECORD,
    RECORD_COPY,
    REGION,
    SCAN,
    SCENE,
    folder_name,
    is_mask,
    name_hash,
)
from .migration import records as migration
from .records import FORMAT, CaseState, Draft, Record, StaleRevisionError, revision_of
from .rows import Row

#: How long to wait for another writer of a case or of the table. One may be waiting for a virus scanner.
WAIT_S = 60
_NEXT, _LOCK = ".next", ".lock"
#: The first sorts after any other that the second finds.
_DRAFT, _DRAFTS = ".draft-latest.json", ".draft-*.json"
_LEAVES_FOLDER = re.compile(r"^/|\.\.|[\\:]")
_MALFORMED = (ValueError, KeyError, IndexError, TypeError, AttributeError)


def check_output(output: Path) -> None:
    """Refuse a folder in which a run would replace files that it did not write."""
    if output.exists() and not output.is_dir():
        raise InputError(f"The output {output} is a file; give a folder.")
    for name in (CASES, *OVERVIEW):
        if (output / name).exists() and not (output / MARKER).exists():
            raise InputError(
                f"The folder {output} holds '{name}', which no batch run wrote or which was copied without its hidden "
                "files; copy those too, or choose another folder."
            )


class Store:
    """The cases in a batch folder. Any number of threads and processes may read and write them at once."""

    def __init__(self, output: Path) -> None:
        self.output = output

    def create(self) -> None:
        """Make the folder a batch folder, unless it is one."""
        with explained(self.output):
            self.output.mkdir(parents=True, exist_ok=True)
            # Opening it would release any lock that this process has on it.
            if not (self.output / MARKER).exists():
                (self.output / MARKER).touch()
            (self.output / CASES).mkdir(exist_ok=True)
        for left in self.output.glob(migration.SCRATCH_FOLDERS):
            shutil.rmtree(left, ignore_errors=True)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Hold the folder against a second run over all its cases. Reviewers are not held up."""
        self.create()
        with holding(self.output / MARKER, 0):
            yield

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder in which to write cases before `commit`."""
        with ExitStack() as stack:
            with explained(self.output):
                folder = stack.enter_context(scratch_folder(self.output))
            yield folder

    def make_stage(self, folder: Path) -> Path:
        """Make the empty folder for one case, within a `scratch` folder."""
        with explained(self.output):
            folder.mkdir()
        return folder

    def locked(self, name: str) -> AbstractContextManager[Path]:
        """Hold one case against other writers, and give its folder."""
        return self.locked_folder(self.folder(name))

    @contextmanager
    def locked_folder(self, folder: Path) -> Iterator[Path]:
        """As `locked`, for the case in a folder."""
        with explained(folder):
            folder.mkdir(exist_ok=True)
        with holding(folder / _LOCK, WAIT_S):
            _move_into_place(folder)
            yield folder

    def folder(self, name: str) -> Path:
        return self.output / CASES / folder_name(name)

    def record(self, name: str) -> Record | None:
        """A case's record, if it has one that can be read."""
        with suppress(InputError):
            self._finish_move(name)
            return _read_record(self.folder(name))
        return None

    def in_place_of_result(self, row: Row) -> Row:
        """A row without a result, made to stand in the listing until its case is next written."""
        record = self.record(row["case"])
        return row | {"stamp": record.row["stamp"] if record else None}

    def records(self) -> list[Record]:
        """Those that can be read, of all cases that have a folder."""
        found = []
        for folder in self.output.glob(f"{CASES}/*"):
            with suppress(InputError):
                found.append(_read_record(folder))
        return [record for record in found if record]

    def state(self, name: str) -> CaseState | None:
        """A case, if it has a result. One whose record or draft cannot be read is refused, never taken for new."""
        self._finish_move(name)
        state = _read_state(self.folder(name), missing_ok=True)
        # What looks like an edit or a loss may be another writer's files on their way.
        if (state.edited if state else self.folder(name).exists()) and (self.folder(name) / _LOCK).exists():
            with ExitStack() as stack:
                with suppress(InputError):
                    stack.enter_context(self.locked(name))
                return _read_state(self.folder(name))
        return state or _read_state(self.folder(name))

    def draft(self, name: str) -> Draft | None:
        """A case's draft, if it has one. Nothing is hashed."""
        record = self.record(name) if any(self.folder(name).glob(_DRAFTS)) else None
        return _read_draft(self.folder(name), record) if record else None

    def is_changed(self, name: str) -> bool:
        """Whether a case has a draft or an edited mask that its other files do not show yet."""
        folder, record = self.folder(name), self.record(name)
        return bool(record and (any(folder.glob(_DRAFTS)) or _edited_masks(folder, record)))

    def check_unchanged(self, name: str, state: CaseState | None) -> None:
        """Raise `StaleRevisionError` if a case was changed or written since it was in this state."""
        if _version(self.state(name)) != _version(state):
            raise StaleRevisionError(name)

    def write_draft(self, name: str, make: Callable[[CaseState], Draft]) -> Draft:
        """Replace a case's draft by what ``make`` gives for the case as it is, which nobody can change meanwhile."""
        with self.locked(name) as folder:
            draft = make(_existing_state(folder))
            _write_json(folder / _DRAFT, vars(draft))
        return draft

    def commit(self, stage: Path, record: Record, replaced: CaseState | None) -> Row:
        """Replace a case's files and draft by the files in ``stage``, all or none, and return its row.

        Raises
        ------
        StaleRevisionError
            If the case is no longer as ``replaced`` was.
        """
        name = record.row["case"]
        with explained(self.folder(name)):
            record = _write_record(stage, record)
        with self.locked(name) as folder, explained(folder):
            now = _read_state(folder)
            if _version(now) != _version(replaced):
                raise StaleRevisionError(name)
            for file in {*record.files, *(now.record.files if now else ())}:
                if (folder / file).exists():
                    check_writable(folder / file)
            move(stage, folder / _NEXT)
            _move_into_place(folder)
        return record.row

    def record_scene(self, name: str) -> None:
        """Note that the case's scene is as it was made, so that it may be deleted once it is out of date."""
        with self.locked(name) as folder:
            if record := _read_record(folder):
                _write_json(folder / RECORD, (record.original or vars(record)) | {"scene": file_digest(folder / SCENE)})

    def copy_files(self, name: str, files: list[str], target: Path) -> CaseState:
        """Copy those of a case's files and folders that it has, all of one writing, and return the case."""
        with self.locked(name) as folder, explained(target):
            state = _existing_state(folder)
            for file in state.record.files:
                if file.partition("/")[0] in files:
                    (target / file).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(folder / file, target / file)
        return state

    def _finish_move(self, name: str) -> None:
        if (self.folder(name) / _NEXT).exists():
            with self.locked(name):
                pass


@contextmanager
def holding(lock: Path, wait_s: float) -> Iterator[None]:
    """`exclusive`, with a refusal that names the lock's folder."""
    with ExitStack() as stack:
        try:
            stack.enter_context(exclusive(lock, wait_s))
        except OSError as error:
            raise InputError(f"Cannot write in {lock.parent} ({error.strerror}); try again later.") from error
        yield


def _version(state: CaseState | None) -> tuple[str, str] | None:
    return (state.record.row["stamp"], state.revision) if state else None


def _write_json(path: Path, content: dict[str, Any]) -> None:
    write_bytes(path, json.dumps(content).encode())


def _read_record(folder: Path, within: str = "") -> Record | None:
    """The record in a case's folder or in its subfolder ``within``, if there is a whole one."""
    for name in (RECORD, RECORD_COPY):
        try:
            plain = json.loads((folder / within / name).read_bytes())
            is_later = plain.get("format", 0) > FORMAT
            if not is_later:
                record = Record(**plain) if "format" in plain else migration.upgraded_record(plain, folder)
                if _belongs_in(folder, record):
                    return record
        except (OSError, *_MALFORMED):
            continue
        if is_later:
            raise InputError(f"{folder} was written by a later release; upgrade ProstateSegmentation to open it.")
    return None


def _belongs_in(folder: Path, record: Record) -> bool:
    """False for a record that was copied from another case, or that names files elsewhere."""
    is_own = name_hash(record.row["case"]) == folder.name.rpartition("-")[2]
    return is_own and not any(map(_LEAVES_FOLDER.search, record.files))


def _read_draft(folder: Path, record: Record) -> Draft | None:
    while path := max(folder.glob(_DRAFTS), default=None):
        try:
            plain = json.loads(path.read_bytes())
            return Draft(**plain) if "format" in plain else migration.upgraded_draft(path, plain, record)
        except (OSError, *_MALFORMED) as error:
            # If it is gone, another process has just written the case's files from it.
            if path.exists():
                raise InputError(f"{path} cannot be read; restore it, or delete it.") from error
    return None


def _read_state(folder: Path, missing_ok: bool = False) -> CaseState | None:
    record = _read_record(folder)
    if record is None:
        if not missing_ok and ((folder / GLAND).exists() or any(folder.glob(_DRAFTS))):
            raise InputError(
                f"{folder / RECORD} is missing or damaged; restore it, or move its folder away to segment it anew."
            )
        return None
    draft = _read_draft(folder, record)
    # A draft is deleted only after the record that replaces it is in place.
    record = record if draft else _read_record(folder) or record
    return CaseState(folder, record, draft, _edited_masks(folder, record))


def _existing_state(folder: Path) -> CaseState:
    if state := _read_state(folder):
        return state
    raise InputError(f"{folder} no longer holds a result; run the batch to get one.")


def _edited_masks(folder: Path, record: Record) -> dict[str, str]:
    digests = {file: file_digest(folder / file) for file in filter(is_mask, record.files)}
    changed = {file: digest for file, digest in digests.items() if digest != record.files[file]}
    return {file: digest for file, digest in changed.items() if digest or file.startswith(REGION)}


def _write_record(stage: Path, record: Record) -> Record:
    """Write the record of the files in ``stage`` beside them, and flush all to the disk."""
    paths = {path.relative_to(stage).as_posix(): path for path in stage.rglob("*") if path.is_file()}
    files = {file: file_digest(path) for file, path in paths.items() if file != SCAN}
    row = record.row | {"folder": f"{CASES}/{folder_name(record.row['case'])}"}
    stamp = revision_of([files, row])
    record = replace(record, files=files, row=row | {"stamp": stamp, "revision": row["revision"] or stamp})
    for name in (RECORD, RECORD_COPY):
        (stage / name).write_text(json.dumps(vars(record)), "utf-8")
    for path in (*paths.values(), stage / RECORD, stage / RECORD_COPY):
        with path.open("rb+") as written:
            os.fsync(written.fileno())
    return record


def _move_into_place(folder: Path) -> None:
    """Replace a case's files by those in its ``.next``. A file that a person changed is kept under another name."""
    staging = folder / _NEXT
    if not staging.exists():
        return
    with explained(folder):
        if (staging / RECORD).exists() and (new := _read_record(folder, _NEXT)):
            old = _read_record(folder) or Record({})
            for file, ours in ({SCENE: old.scene} | dict.fromkeys(new.files, "") | old.files).items():
                staged, target = staging / file, folder / file
                if file in new.files and not staged.exists():
                    continue
                if (digest := file_digest(target)) not in ("", ours, new.files.get(file)):
                    move(target, folder / f"edited-{digest[:8]}-{Path(file).name}")
                if file in new.files:
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with suppress(OSError):
                        shutil.copymode(target, staged)
                    move(staged, target)
                else:
                    remove(target)
            for file in (SCAN, RECORD_COPY, RECORD):
                if (staging / file).exists():
                    move(staging / file, folder / file)
        # The new files were made from any draft, or were meant to replace it. Release 0.3.0 did not check that.
        if (folder / RECORD_COPY).exists():
            for draft in folder.glob(_DRAFTS):
                remove(draft)
        shutil.rmtree(staging)
