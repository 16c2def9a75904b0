"""The output folder of a batch run, kept so that a kill at any moment loses only the cases in progress.

A worker fills a scratch folder. Its files then move into place, and a record written last marks the case as done.
"""

import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from .._shared.files import exclusive, replacing
from ..errors import InputError
from .cases import Case, file_digest
from .summary import INDEX, TABLE, Row

#: A folder with this file holds results, and is never searched for scans.
MARKER = ".prostate-seg-batch"
CASES = "cases"
_RECORD = ".record.json"


def check_output(output: Path) -> None:
    """Refuse a folder in which a run would replace files that it did not write."""
    if output.exists() and not output.is_dir():
        raise InputError(f"The output {output} is a file; give a folder.")
    for name in (CASES, TABLE, INDEX):
        if (output / name).exists() and not (output / MARKER).exists():
            raise InputError(
                f"The folder {output} already has a {name} that no batch run wrote; choose another folder."
            )


class Store:
    """The results in an output folder. Use it within `opened`."""

    def __init__(self, output: Path) -> None:
        self._output = output
        self._scratch = output / f".partial-{uuid.uuid4().hex}"

    @contextmanager
    def opened(self) -> Iterator["Store"]:
        """Hold the folder against other runs, and clear what a killed run left."""
        with ExitStack() as stack:
            try:
                self._output.mkdir(parents=True, exist_ok=True)
                stack.enter_context(exclusive(self._output / MARKER, wait_s=0))
                (self._output / CASES).mkdir(exist_ok=True)
            except OSError as error:
                raise InputError(
                    f"Cannot write in {self._output} ({error.strerror}); choose another folder."
                ) from error
            for left in (*self._output.glob(".partial-*"), *self._output.glob(f"{CASES}/*/.partial-*")):
                shutil.rmtree(left, ignore_errors=True)
            stack.callback(shutil.rmtree, self._scratch, ignore_errors=True)
            yield self

    def _folder(self, case: Case) -> Path:
        return self._output / CASES / case.folder_name

    def _record(self, case: Case) -> dict[str, Any]:
        try:
            record = json.loads((self._folder(case) / _RECORD).read_bytes())
            return {"key": record["key"], "files": dict(record["files"]), "row": dict(record["row"])}
        except (OSError, ValueError, KeyError, TypeError):
            return {"key": None, "files": {}}

    def finished(self, case: Case, key: str) -> Row | None:
        """The case's row, if it was made from the same inputs and its files are all there."""
        record = self._record(case)
        whole = record["key"] == key and all((self._folder(case) / name).is_file() for name in record["files"])
        return record["row"] if whole else None

    def scratch(self, case: Case) -> Path:
        """A new folder for a worker to write a case in."""
        (self._scratch / case.folder_name).mkdir(parents=True)
        return self._scratch / case.folder_name

    def edited(self, case: Case) -> list[str]:
        """The names of the case's files that were changed after they were written."""
        files = self._record(case)["files"]
        return [name for name, digest in files.items() if file_digest(self._folder(case) / name) not in (digest, "")]

    def discard(self, case: Case) -> None:
        """Remove an outdated result. A file that the user has edited is kept under another name."""
        folder, edited = self._folder(case), self.edited(case)
        for name in self._record(case)["files"]:
            path = folder / Path(name).name
            if name in edited:
                path.replace(path.with_name(f"edited-{file_digest(path)[:8]}-{path.name}"))
            path.unlink(missing_ok=True)
        (folder / _RECORD).unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()

    def commit(self, case: Case, key: str, row: Row) -> None:
        """Move a case's files from its scratch folder into place, and record it as done."""
        self.discard(case)
        folder, files = self._folder(case), {}
        folder.mkdir(exist_ok=True)
        for path in sorted((self._scratch / case.folder_name).iterdir()):
            files[path.name] = file_digest(path)
            path.replace(folder / path.name)
        with replacing(folder / _RECORD) as scratch:
            scratch.write_text(json.dumps({"key": key, "files": files, "row": row}), encoding="utf-8")

    def withdraw_summary(self) -> None:
        """Remove the table and the index page, so that a stopped run leaves no old figures beside new outlines."""
        for name in (TABLE, INDEX):
            try:
                (self._output / name).unlink(missing_ok=True)
            except OSError as error:
                raise InputError(
                    f"Cannot replace {self._output / name}; close the program that has it open."
                ) from error
