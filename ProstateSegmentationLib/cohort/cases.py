"""A case of a cohort, and what tells whether its files have changed."""

import hashlib
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError


class ScanChangedError(InputError):
    """A case's scan is no longer the one that its masks belong to."""

    def __init__(self, scan: Path, folder: Path) -> None:
        super().__init__(
            f"The scan {scan} has changed since it was outlined; restore it, or move {folder} away to segment it anew."
        )


@dataclass(frozen=True)
class Case:
    """One image file, one DICOM study, or something else that may be a scan."""

    #: Its path below the cohort's folder, without an image suffix.
    name: str
    #: The image file, or the folder or zip that holds the study.
    path: Path
    dicom_files: tuple[Path, ...] = ()
    psa: float | None = None
    reference: Path | None = None
    patient_id: str = ""
    study_uid: str = ""
    #: Why it cannot be read, if that is known without trying.
    problem: str = ""
    #: Those of its DICOM files that an outline and its pictures need, if known. Most of a study's are not among them.
    t2_files: tuple[Path, ...] = ()
    #: Of its `content_digests`, when the run began.
    digest: str = ""

    @property
    def source(self) -> Path | list[Path]:
        """What `read_scan` takes."""
        return list(self.dicom_files) or self.path

    @property
    def t2_source(self) -> Path | list[Path]:
        """A `source` that is quicker to read, but has no ADC map."""
        return list(self.t2_files) or self.source

    @property
    def first_file(self) -> Path:
        """A file that no other case has."""
        return (*self.dicom_files, self.path)[0]

    @property
    def folder_name(self) -> str:
        return folder_name(self.name)

    def content_digests(self) -> list[str]:
        """Hashes of the scan's files. Sizes and dates would miss a file swapped for its like."""
        if not self.dicom_files:
            return image_digests(self.path)
        from ..io.dicom.files import Opener

        digests = []
        with Opener() as opener:
            for path in self.dicom_files:
                with suppress(InputError), opener.open(path) as file:
                    digests.append(hashlib.sha256(file.read()).hexdigest())
        return digests


def folder_name(name: str) -> str:
    """A short name that is safe on every file system, and differs even where case names differ in capitals alone."""
    readable = re.sub(r"[^\w-]+", "_", name).strip("_-")[-48:] or "case"
    return f"{readable}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:10]}"


def file_digest(path: Path) -> str:
    """The hash of a file, or an empty string if there is none to read."""
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def image_digests(path: Path) -> list[str]:
    """The hashes of an image file and, if it is a detached header, of the file that holds its voxels."""
    digests = [file_digest(path)]
    # The readers take long to import, and the commonest formats are one file.
    if digests[0] and not path.name.lower().endswith((".nii", ".nii.gz", ".nrrd", ".mha", ".dcm")):
        from ..io.formats import data_file

        digests += [file_digest(data)] if (data := data_file(path)) else []
    return digests
