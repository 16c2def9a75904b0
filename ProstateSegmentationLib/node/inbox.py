"""The received studies on disk: a folder each, with its images and what the node knows of it.

No name in it comes from a sender. A study's folder is named by the time and a hash, and an image's file by a hash.
"""

import hashlib
import json
import os
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from .._shared.files import exclusive, scratch_folder
from ..errors import InputError
from .loops import Log
from .settings import MAX_STUDY_IMAGES
from .study import Study, now

#: Below the output folder. It is the cohort's folder of scans.
RECEIVED = "received"
STATE = ".study.json"
_LOCK = ".prostate-seg-listen"
_LONGEST_TEXT = 64


class NoRoomError(Exception):
    """An image would pass a limit. The text is a clause for the log and for the sender."""


class Image(NamedTuple):
    """What tells an image and its study from others, as its sender states it."""

    patient_id: str
    study_uid: str
    series_uid: str
    instance: str
    accession: str
    #: The calling AE title.
    sender: str

    @property
    def study_key(self) -> str:
        return _digest(self.patient_id, self.study_uid)

    @property
    def file_name(self) -> str:
        return f"{_digest(self.series_uid, self.instance)[:24]}.dcm"


def _digest(*texts: str) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()


@contextmanager
def open_inbox(folder: Path, min_free_gb: float, log: Log) -> Iterator["Inbox"]:
    """The studies in a folder, which is made if need be and held against other nodes."""
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(exclusive(folder / _LOCK, 0))
            scratch = stack.enter_context(scratch_folder(folder))
        except OSError as error:
            raise InputError(f"Cannot write in {folder} ({error.strerror}); choose another folder.") from error
        yield Inbox(folder, scratch, min_free_gb, log)


class Inbox:
    """The studies, for any thread. Change one only within `changing`."""

    def __init__(self, folder: Path, scratch: Path, min_free_gb: float, log: Log) -> None:
        self.folder = folder
        self.lock = threading.RLock()
        #: The studies whose folders have been deleted since the start. Whoever has dealt with one removes it.
        self.deleted: list[Study] = []
        self._scratch, self._min_free_bytes, self._log = scratch, min_free_gb * 1e9, log
        self._studies: dict[str, Study] = {}
        self._last_image: dict[str, float] = {}
        self._changed: dict[str, Study] = {}
        for state in sorted(folder.glob(f"*/{STATE}")):
            self._load(state)

    def studies(self) -> list[Study]:
        """In the order of their arrival."""
        with self.lock:
            return list(self._studies.values())

    def pop_changed(self) -> list[Study]:
        """The studies whose state has changed since the last call."""
        with self.lock:
            changed, self._changed = self._changed, {}
        return list(changed.values())

    def last_image_at(self, study: Study) -> float:
        """The `time.monotonic` of a study's last image, or else of the node's start."""
        return self._last_image[study.name]

    def has_room(self, size_bytes: int = 0) -> bool:
        return shutil.disk_usage(self.folder).free - size_bytes >= self._min_free_bytes

    def store(self, image: Image, content: bytes) -> None:
        """Put a DICOM file on disk, so that it outlasts a kill or a power cut. One that is there already stays.

        Raises
        ------
        NoRoomError, OSError
            If it is not stored.
        """
        with self.lock:
            known = self._known(image)
            if known and (self.folder / known.name / image.file_name).exists():
                # A sender that starts again repeats the first images before it comes to the rest.
                self._last_image[known.name] = time.monotonic()
                return
        if not self.has_room(len(content)):
            raise NoRoomError("the disk is nearly full")
        with self._written(content) as scratch, self.lock:
            study = self._known(image) or self._add(image)
            target = self.folder / study.name / image.file_name
            if target.exists():
                return
            if study.images >= MAX_STUDY_IMAGES:
                raise NoRoomError(f"its study has reached the limit of {MAX_STUDY_IMAGES:,} images")
            self._last_image[study.name] = time.monotonic()
            # Noted first, so that no kill leaves an image that nothing waits on.
            if not study.is_waiting:
                study.is_waiting = True
                try:
                    self.save(study)
                except OSError:
                    study.is_waiting = False
                    raise
            _move(scratch, target)
            study.images += 1
            study.refused.pop(image.file_name, None)

    def note_refusal(self, image: Image) -> None:
        """Remember that a study lacks an image, so that a part of a series does not pass for the whole."""
        with self.lock, suppress(OSError):
            study = self._known(image) or self._add(image)
            if len(study.refused) < MAX_STUDY_IMAGES and not (self.folder / study.name / image.file_name).exists():
                self._last_image[study.name] = time.monotonic()
                with self.changing(study):
                    study.is_waiting = True
                    study.refused[image.file_name] = image.series_uid[:_LONGEST_TEXT]

    @contextmanager
    def changing(self, study: Study) -> Iterator[None]:
        """Hold a study against other threads, and store it after the block."""
        with self.lock:
            yield
            self.save(study)

    def save(self, study: Study) -> None:
        """Store a study's state, while holding `lock`."""
        self._changed[study.name] = study
        with self._written(study.to_json()) as scratch:
            _move(scratch, self.folder / study.name / STATE)

    def forget_if_deleted(self, study: Study) -> bool:
        """Whether somebody has deleted a study's folder. If it is sent again, it is a new study."""
        with self.lock:
            # A share that is out of reach has lost no study.
            if (self.folder / study.name).exists() or not (self.folder / _LOCK).exists():
                return False
            if self._studies.get(study.key) is study:
                del self._studies[study.key]
                self.deleted.append(study)
            return True

    def _load(self, state: Path) -> None:
        try:
            study = Study.from_json(state.read_bytes())
        except (OSError, ValueError, KeyError, TypeError) as error:
            self._log(
                f"Cannot read {state} ({error}), so its study is left alone; restore it, or send the study again."
            )
            return
        study.name = state.parent.name
        study.is_waiting |= study.has_failed
        if study.is_waiting:
            files = {path.name for path in state.parent.glob("*.dcm")}
            study.images = len(files)
            study.refused = {name: series for name, series in study.refused.items() if name not in files}
        self._studies[study.key], self._last_image[study.name] = study, time.monotonic()

    def _known(self, image: Image) -> Study | None:
        study = self._studies.get(image.study_key)
        return None if study is None or self.forget_if_deleted(study) else study

    def _add(self, image: Image) -> Study:
        name = f"{datetime.now():%Y%m%d-%H%M%S}-{image.study_key[:8]}"
        accession = "".join(filter(str.isprintable, image.accession))[:_LONGEST_TEXT]
        study = Study(name, image.study_key, accession, image.sender, now())
        (self.folder / name).mkdir(exist_ok=True)
        _sync(self.folder)
        self.save(study)
        self._studies[study.key], self._last_image[name] = study, time.monotonic()
        self._log(f"{name}: arriving from {image.sender}.")
        return study

    @contextmanager
    def _written(self, content: bytes) -> Iterator[Path]:
        """A scratch file on disk. `replacing` would list the study's whole folder for each image."""
        scratch = self._scratch / os.urandom(8).hex()
        try:
            with scratch.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            yield scratch
        finally:
            scratch.unlink(missing_ok=True)


def _move(scratch: Path, target: Path) -> None:
    scratch.replace(target)
    _sync(target.parent)


def _sync(folder: Path) -> None:
    """Put a folder's entries on disk. Windows and some shares cannot open a folder for that, and journal them."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
