"""The report's pages as one series of secondary-capture images, in a folder that may hold other files too."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pydicom.uid import SecondaryCaptureImageStorage, generate_uid

from ..._shared.files import check_writable, replacing
from ...errors import InputError
from ...io.dicom.header import read_header
from ...structures import PRODUCT, RESEARCH_NOTICE
from ..findings import Findings
from .items import item
from .objects import new_object, quietly, save
from .source import check_source

if TYPE_CHECKING:
    from PIL import Image

_SERIES_NUMBER = 9004
_PAGE_NAME = re.compile(r"page-\d{2,}\.dcm", re.IGNORECASE)


def own_pages(folder: Path) -> list[Path]:
    """The pages that an export wrote in a folder, in order. A page that was renamed is no longer among them."""
    named = [path for path in folder.glob("*") if _PAGE_NAME.fullmatch(path.name)]
    return sorted(filter(_is_own, named), key=lambda path: (len(path.name), path.name))


def _is_own(path: Path) -> bool:
    header = read_header(path)
    if header is None:
        return False
    return (header.storage_class, header.tags.get("Manufacturer")) == (SecondaryCaptureImageStorage, PRODUCT)


def check_folder(folder: Path, others: Sequence[Path]) -> None:
    """Refuse a folder in which pages could not be replaced, or would meet one of the ``others`` that are written."""
    for path in others:
        if _PAGE_NAME.fullmatch(path.name) and path.parent.resolve() == folder.resolve():
            raise InputError(f"The output {path} is named as a page of the report; give it another name.")
    for path in own_pages(folder):
        check_writable(path)
    _page_paths(folder, 1)


def _page_paths(folder: Path, count: int) -> list[Path]:
    """Where so many pages go. It refuses to replace a file that is no page of an earlier export."""
    paths = [folder / f"page-{number:02}.dcm" for number in range(1, count + 1)]
    for path in paths:
        if path.exists() and not _is_own(path):
            raise InputError(f"The report would replace {path}, which is no page of a report; choose another folder.")
    return paths


@contextmanager
def writing_pages(findings: Findings, pages: "Sequence[Image.Image]", folder: Path) -> Iterator[None]:
    """Write pages under scratch names. If the block succeeds, they take the place of all those of an earlier export.

    Parameters
    ----------
    findings
        Of a DICOM scan.
    pages
        RGB pictures.
    folder
        It is made if it is missing, and then removed again if the block fails.
    """
    paths, earlier, is_new = _page_paths(folder, len(pages)), own_pages(folder), not folder.exists()
    folder.mkdir(exist_ok=True)
    try:
        with ExitStack() as finished:
            _write(findings, pages, [finished.enter_context(replacing(path)) for path in paths])
            yield
    except BaseException:
        if is_new:
            with suppress(OSError):
                folder.rmdir()
        raise
    for path in earlier:
        if not any(map(path.samefile, paths)):
            path.unlink()


@quietly()
def _write(findings: Findings, pages: "Sequence[Image.Image]", paths: Sequence[Path]) -> None:
    stack = check_source(findings.result.scan)
    dataset = new_object(findings, stack, SecondaryCaptureImageStorage, "OT", _SERIES_NUMBER, "report")
    if findings.case and dataset.get("PatientIdentityRemoved") == "YES":
        # The user's own heading may name the patient, whatever an anonymiser took from the scan.
        dataset.PatientIdentityRemoved = "NO"
        for keyword in ("DeidentificationMethod", "DeidentificationMethodCodeSequence"):
            dataset.pop(keyword, None)
    dataset.update(
        item(
            ImageType=["DERIVED", "SECONDARY"],
            ConversionType="SYN",
            BodyPartExamined="PROSTATE",
            PatientOrientation="",
            ContentDate=dataset.SeriesDate,
            ContentTime=dataset.SeriesTime,
            ImageComments=RESEARCH_NOTICE,
            BurnedInAnnotation="YES" if findings.case or findings.show_patient else "NO",
            SamplesPerPixel=3,
            PhotometricInterpretation="RGB",
            PlanarConfiguration=0,
            BitsAllocated=8,
            BitsStored=8,
            HighBit=7,
            PixelRepresentation=0,
        )
    )
    for number, (page, path) in enumerate(zip(pages, paths, strict=True), 1):
        dataset.SOPInstanceUID, dataset.InstanceNumber = generate_uid(None), number
        dataset.Columns, dataset.Rows = page.size
        dataset.add_new("PixelData", "OB", page.tobytes())
        save(dataset, path)
