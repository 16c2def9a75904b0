"""Checking the requested output files before the work, and writing them together after it."""

import json
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import SimpleITK as sitk

from .._shared.files import PathLike, replacing
from ..errors import InputError
from ..io.formats import suffix
from ..io.reading import Scan
from ..io.writing import check_image_path, check_output_path, write_image
from ..structures import GLAND, ZONES
from .measurements import check_psa
from .report import summary
from .result import Result
from .review import as_it_stands
from .segnrrd import with_segments
from .surfaces import stl, surface

_IMAGES = ("gland", "zones", "likelihood")
_DICOM = ("dicom_seg", "rtstruct")
_SUFFIXES = {"surface": (".stl",), "report": (".json", ".html", ".htm")}
#: DICOM files may have any name but those of the other files around a scan.
_NOT_DICOM = (".raw", ".zraw", ".img", ".gz", ".atlas", *_SUFFIXES["surface"], *_SUFFIXES["report"])


@dataclass(frozen=True)
class Outputs:
    """Where each output goes. Those left as None are not written."""

    #: The gland and the zones become Slicer segmentations if their names end in .seg.nrrd.
    gland: PathLike | None = None
    zones: PathLike | None = None
    likelihood: PathLike | None = None
    surface: PathLike | None = None
    dicom_seg: PathLike | None = None
    rtstruct: PathLike | None = None
    #: JSON or HTML, by suffix.
    reports: Sequence[PathLike] = ()
    #: In ng/mL, for the reports.
    psa: float | None = None
    #: A heading for the reports, which otherwise name no patient.
    case: str = ""

    def check(self, scan: Scan, inputs: Iterable[PathLike] = ()) -> None:
        """Refuse whatever would fail or destroy an input. The scan's DICOM files count among ``inputs``."""
        check_psa(self.psa)
        kept = [path for path in map(Path, (*inputs, *scan.dicom_files)) if path.is_file()]
        taken = set()
        for kind, path in self._files():
            try:
                if path.exists() and any(path.samefile(other) for other in kept):
                    raise InputError(f"The output {path} is one of the inputs; give it another name.")
                _check_path(kind, path)
            except OSError as error:
                raise InputError(f"Cannot write {path} ({error.strerror}); choose another name.") from error
            # Windows and macOS take names that differ in case alone for one file.
            name = str(path.resolve()).casefold()
            if name in taken:
                raise InputError(f"Two outputs are both named {path}; give each its own name.")
            taken.add(name)
        if self.dicom_seg or self.rtstruct:
            from .dicom.source import read_source

            read_source(scan)

    def write(self, result: Result) -> None:
        """Write every file under a scratch name, and put them in place only once all are whole."""
        self.check(result.scan)
        result = as_it_stands(result)
        with ExitStack() as finished:
            for kind, path in self._files():
                self._write(kind, path.suffix.lower(), result, finished.enter_context(replacing(path)))

    def _files(self) -> list[tuple[str, Path]]:
        single = [(kind, getattr(self, kind)) for kind in (*_IMAGES, "surface", *_DICOM)]
        return [(kind, Path(path)) for kind, path in single + [("report", r) for r in self.reports] if path]

    def _write(self, kind: str, ending: str, result: Result, path: Path) -> None:
        if kind in _IMAGES:
            _write_image(kind, getattr(result, kind), path)
        elif kind == "surface":
            path.write_bytes(stl(*surface(result.gland)))
        elif kind == "dicom_seg":
            from .dicom.seg import write_dicom_seg

            write_dicom_seg(result, path)
        elif kind == "rtstruct":
            from .dicom.rtstruct import write_rtstruct

            write_rtstruct(result, path)
        elif ending == ".json":
            path.write_text(json.dumps(summary(result, self.psa, self.case), indent=2) + "\n", "utf-8")
        else:
            from .report_page import page

            path.write_text(page(result, self.psa, self.case), "utf-8", "replace")


def _check_path(kind: str, path: Path) -> None:
    if kind in _IMAGES:
        check_image_path(path)
        if kind == "likelihood" and suffix(path) == ".seg.nrrd":
            raise InputError(f"The likelihood is not a segmentation, as {path} suggests; end the name with .nrrd.")
        return
    check_output_path(path)
    if kind in _DICOM:
        from .dicom.source import holds_a_scan

        if suffix(path) or path.suffix.lower() in _NOT_DICOM:
            raise InputError(f"Cannot write DICOM as {path}; end the name with .dcm.")
        if holds_a_scan(path):
            raise InputError(f"The output {path} would replace a DICOM scan; give it another name.")
    elif path.suffix.lower() not in _SUFFIXES[kind]:
        raise InputError(f"Cannot write a {kind} as {path}; end the name with {' or '.join(_SUFFIXES[kind][:2])}.")


def _write_image(kind: str, image: sitk.Image | None, scratch: Path) -> None:
    if image is None:
        raise InputError("This result has no zones; leave out that output, or use a library whose atlases have zones.")
    if suffix(scratch) == ".seg.nrrd":
        image = with_segments(image, ZONES if kind == "zones" else [GLAND])
    try:
        write_image(image, scratch)
    except InputError as error:
        # Let the caller report a failed write under the user's name for the file.
        raise error.__cause__ or error from None
