"""A case of a cohort, as it is found among the scans."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError
from .digests import digest_of, image_digests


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
    #: As 2020-01-31.
    study_date: str = ""
    #: Why it cannot be read, if that is known without trying.
    problem: str = ""
    #: Those of its DICOM files that an outline and its pictures need, if known. Most of a study's are not among them.
    t2_files: tuple[Path, ...] = ()
    #: Its `input_digest`, when the run began.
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

    def content_digests(self) -> list[str]:
        """Hashes of the scan's files."""
        if not self.dicom_files:
            return image_digests(self.path)
        from ...io.dicom.files import Opener

        digests = []
        with Opener() as opener:
            for path in self.dicom_files:
                with suppress(InputError), opener.open(path) as file:
                    digests.append(hashlib.sha256(file.read()).hexdigest())
        return digests


def input_digest(case: Case) -> str:
    """One hash of all of a case's files."""
    return digest_of(case.content_digests())


def reference_digest(case: Case) -> str:
    """One hash of its reference's files; empty without a reference."""
    return digest_of(image_digests(case.reference)) if case.reference else ""
