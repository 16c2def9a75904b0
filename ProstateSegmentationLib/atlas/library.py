"""An atlas library and its file: a ZIP archive of JSON and plain NumPy arrays."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np

from .._shared.arrays import Array
from .._shared.files import PathLike, replacing
from ..errors import InputError
from ..network.architecture import FIRST_STEPS, STEPS, Steps
from .atlas import Atlas

BUILT_IN = Path(__file__).with_name("builtin.atlas")
FORMAT = "ProstateSegmentation atlas library"
FORMAT_VERSION = 1
#: What is derived from scans. Raise a number when its recipe changes: older models are then learned again, except
#: the appearance model, which the atlases cannot give back and which is stored with its architecture.
MODEL_VERSIONS = {"thumbnails": 1, "projection": 1, "priors": 1, "appearance": 1}
#: Likewise for the atlases' weight deltas (``lesson`` in the file). An older one is replaced by the next fine-tuning.
DELTA_VERSION = 1
PATIENT_IMAGE_NOTICE = (
    "This library holds cropped images of patients, so protect it as you would the scans; "
    "once it has ten scans you can export population templates to share in its place."
)
_INDEX = "library.json"
_LARGEST_BYTES = 2**31
_MALFORMED = (KeyError, TypeError, AttributeError, ValueError)
_FIELDS = {"id": str, "is_template": bool, "has_zones": bool, "volume_ml": float}

Model = Mapping[str, Array]


@dataclass(frozen=True, eq=False)
class Library:
    """Atlases, and the models derived from them. It is read-only, down to its arrays."""

    atlases: tuple[Atlas, ...]
    models: Mapping[str, Model] = field(default_factory=dict, repr=False)
    credit: str = ""
    name: str = "unsaved"
    #: The steps of the appearance model's networks.
    architecture: Steps = field(default=STEPS, repr=False)
    #: The file that it was loaded from. None for the built-in library, and for one that was made in memory.
    path: Path | None = None

    def __post_init__(self) -> None:
        for model in self.models.values():
            for array in model.values():
                array.setflags(write=False)
        models = {name: MappingProxyType(dict(model)) for name, model in self.models.items()}
        object.__setattr__(self, "models", MappingProxyType(models))

    def __reduce__(self) -> tuple[Any, ...]:
        models = {name: dict(model) for name, model in self.models.items()}
        return Library, (self.atlases, models, self.credit, self.name, self.architecture, self.path)

    @property
    def knows_zones(self) -> bool:
        return "appearance" in self.models or any(atlas.has_zones for atlas in self.atlases)

    @property
    def holds_patient_images(self) -> bool:
        return not all(atlas.is_template for atlas in self.atlases)

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever the contents do."""
        digest = hashlib.sha256(json.dumps([(atlas.id, zlib.crc32(atlas.packed)) for atlas in self.atlases]).encode())
        for atlas in self.atlases:
            digest.update(b"%d" % zlib.crc32(atlas.weight_delta) if atlas.weight_delta else b"")
        for name in sorted(self.models.keys() - {"thumbnails"}):
            for _, array in sorted(self.models[name].items()):
                digest.update(np.asarray(array).tobytes())
        return digest.hexdigest()[:16]

    def describe(self) -> dict[str, Any]:
        """The name, credit, fingerprint, models and atlases, ready for JSON."""
        return {
            "name": self.name,
            "format_version": FORMAT_VERSION,
            "fingerprint": self.fingerprint,
            "credit": self.credit,
            "holds_patient_images": self.holds_patient_images,
            "models": sorted(self.models),
            "atlases": [_entry(one) | {"note": one.note, "learned": bool(one.weight_delta)} for one in self.atlases],
        }

    def only(self, ids: Iterable[str]) -> "Library":
        """The same library with just these atlases."""
        wanted = self.known(ids)
        if not wanted:
            raise InputError("That leaves no atlas; keep at least one.")
        return replace(self, atlases=tuple(atlas for atlas in self.atlases if atlas.id in wanted))

    def without(self, ids: Iterable[str]) -> "Library":
        """The same library without these atlases."""
        unwanted = set(ids)
        return self.only(atlas.id for atlas in self.atlases if atlas.id not in unwanted)

    def known(self, ids: Iterable[str]) -> set[str]:
        """The ids as a set, or a refusal if one is not in the library."""
        wanted = {ids} if isinstance(ids, str) else set(ids)
        if missing := wanted - {atlas.id for atlas in self.atlases}:
            raise InputError(f"The library has no atlas {min(missing)!r}; choose among the ids that it lists.")
        return wanted


def _entry(atlas: Atlas) -> dict[str, Any]:
    return {key: getattr(atlas, key) for key in _FIELDS}


def _stored_entry(atlas: Atlas) -> dict[str, Any]:
    optional = {"note": atlas.note, "lesson": atlas.weight_delta and DELTA_VERSION}
    return _entry(atlas) | {key: value for key, value in optional.items() if value}


def _read_atlas(archive: zipfile.ZipFile, entry: dict[str, Any]) -> Atlas:
    return Atlas(
        **{key: kind(entry[key]) for key, kind in _FIELDS.items()},
        packed=archive.read(f"atlases/{entry['id']}.npz"),
        note=str(entry.get("note", "")),
        weight_delta=archive.read(f"lessons/{entry['id']}.npz") if entry.get("lesson") == DELTA_VERSION else b"",
    )


@lru_cache(maxsize=1)
def _read(path: Path, _version: tuple[int, ...]) -> Library:
    """A library is read-only, so the last one serves again until its file, by ``_version``, changes."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _LARGEST_BYTES:
            raise InputError(f"The library {path} is larger than the limit of 2 GB; split it.")
        index = json.loads(archive.read(_INDEX))
        if index["format"] != FORMAT:
            raise ValueError(index["format"])
        if index["version"] > FORMAT_VERSION or any(v > MODEL_VERSIONS.get(n, 0) for n, v in index["models"].items()):
            raise InputError(f"The library {path} was written by a newer release; update ProstateSegmentation.")
        atlases = tuple(_read_atlas(archive, entry) for entry in index["atlases"])
        if not atlases or not all(atlas.is_complete() for atlas in atlases):
            raise ValueError("missing arrays")
        models = {
            name: dict(np.load(io.BytesIO(archive.read(f"models/{name}.npz")), allow_pickle=False))
            for name, version in index["models"].items()
            if version == MODEL_VERSIONS[name] or name == "appearance"
        }
    name, file = ("built-in", None) if path == BUILT_IN else (path.stem, path.resolve())
    return Library(atlases, models, str(index["credit"]), name, tuple(index.get("architecture", FIRST_STEPS)), file)


def load_library(source: Library | PathLike | None = None) -> Library:
    """Open a library. A file that is missing, damaged or of a newer release raises `InputError`.

    Parameters
    ----------
    source
        An .atlas file; None for the built-in library; or a library, which is returned as it is.
    """
    if isinstance(source, Library):
        return source
    path = BUILT_IN if source is None else Path(source)
    if not path.is_file():
        raise InputError(f"There is no library file {path}; check the path, or make a new library.")
    try:
        status = path.stat()
        return _read(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"The library {path} may not be read; check its permissions.") from error
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, *_MALFORMED) as error:
        raise InputError(f"The file {path} is damaged or is not an atlas library; restore or rebuild it.") from error


def save_library(library: Library, path: PathLike) -> None:
    """Write a library in one step. The same library gives the same bytes."""
    index = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "credit": library.credit,
        "atlases": [_stored_entry(atlas) for atlas in library.atlases],
        "models": {name: MODEL_VERSIONS[name] for name in library.models},
        "architecture": library.architecture,
    }
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_INDEX), json.dumps(index, indent=1))
        for atlas in library.atlases:
            archive.writestr(zipfile.ZipInfo(f"atlases/{atlas.id}.npz"), atlas.packed)
            if atlas.weight_delta:
                archive.writestr(zipfile.ZipInfo(f"lessons/{atlas.id}.npz"), atlas.weight_delta)
        for name, model in library.models.items():
            packed = io.BytesIO()
            np.savez(packed, **model)  # type: ignore[arg-type]
            archive.writestr(zipfile.ZipInfo(f"models/{name}.npz"), packed.getvalue())
