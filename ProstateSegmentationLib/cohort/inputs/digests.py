"""Hashes that tell whether files have changed. Sizes and dates would miss a file swapped for its like."""

import hashlib
import json
from pathlib import Path
from typing import Any


def digest_of(facts: Any) -> str:
    """A hash of JSON values."""
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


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
        from ...io.formats import data_file

        digests += [file_digest(data)] if (data := data_file(path)) else []
    return digests
