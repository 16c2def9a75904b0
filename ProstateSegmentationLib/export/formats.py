"""The one table of export formats, for the command, cohorts, the DICOM receiver and the panel.

It imports nothing heavy, so that ``--help`` and Slicer's start-up can read it.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError


class Output(NamedTuple):
    """A keyword of `Outputs` that takes a path, with its option on the command line."""

    keyword: str
    option: str
    help: str
    metavar: str = "FILE"
    needs_dicom: bool = False


class File(NamedTuple):
    """One file or folder of a format."""

    keyword: str
    #: In a folder that holds one case.
    name: str
    #: After a stem, in a folder that may hold several cases.
    ending: str

    def path(self, folder: Path, stem: str = "") -> Path:
        return folder / (stem + self.ending if stem else self.name)


class Format(NamedTuple):
    """What a user ticks in the panel, or names in ``--export``."""

    key: str
    label: str
    help: str
    files: tuple[File, ...]

    @property
    def needs_dicom(self) -> bool:
        """Whether it is a DICOM object, which refers to the scan's DICOM files."""
        return any(OUTPUTS[file.keyword].needs_dicom for file in self.files)


class Preset(NamedTuple):
    """The formats that one kind of receiver takes."""

    key: str
    label: str
    help: str
    formats: tuple[str, ...]


# fmt: off
#: In the order of writing: the SR refers to the SEG.
OUTPUTS = {output.keyword: output for output in (
    Output("gland", "--output", "the 0/1 mask (.nii.gz, .nrrd, .seg.nrrd ...)", "GLAND"),
    Output("zones", "--zones", "zone labels: 1 peripheral, 2 transition"),
    Output("sectors", "--sectors", "the PI-RADS sector map, 1 to 38"),
    Output("likelihood", "--likelihood", "the likelihood of the gland, 0 to 1 (only from segment)"),
    Output("surface", "--surface", "a smooth surface (.stl), and one beside it for each lesion"),
    Output("dicom_seg", "--dicom-seg", "a DICOM Segmentation", needs_dicom=True),
    Output("rtstruct", "--rtstruct", "a DICOM RT Structure Set", needs_dicom=True),
    Output("dicom_sr", "--dicom-sr", "a DICOM structured report, which refers to --dicom-seg", needs_dicom=True),
    Output("dicom_report", "--dicom-report", "the report's pages as DICOM images", "FOLDER", needs_dicom=True),
    Output("reports", "--report", ".pdf, .html, .txt or .json; may be repeated"),
)}

FORMATS = {one.key: one for one in (
    Format("pdf", "PDF report", "The report to print and sign.", (File("reports", "report.pdf", ".pdf"),)),
    Format("report", "HTML and JSON", "The report as a web page, and its figures for programs.",
           (File("reports", "report.html", ".html"), File("reports", "report.json", ".json"))),
    Format("nrrd", ".seg.nrrd", "Slicer segmentations of the gland and of its zones, each with the lesions.",
           (File("gland", "gland.seg.nrrd", ".seg.nrrd"), File("zones", "zones.seg.nrrd", "-zones.seg.nrrd"))),
    Format("nifti", "NIfTI", "Masks on the scan's grid: the gland, its zones, and each further structure.",
           (File("gland", "gland.nii.gz", ".nii.gz"), File("zones", "zones.nii.gz", "-zones.nii.gz"))),
    Format("stl", "STL", "Smooth surfaces of the gland and of each further structure.",
           (File("surface", "gland.stl", ".stl"),)),
    Format("sectors", "Sectors", "The PI-RADS sector map.", (File("sectors", "sectors.nii.gz", "-sectors.seg.nrrd"),)),
    Format("seg", "DICOM SEG", "A DICOM Segmentation, for research archives and viewers.",
           (File("dicom_seg", "seg.dcm", ".seg.dcm"),)),
    Format("rtstruct", "RTSTRUCT", "A structure set, for fusion biopsy and radiotherapy planning.",
           (File("rtstruct", "rtstruct.dcm", ".rtstruct.dcm"),)),
    Format("sr", "DICOM SR", "The measurements as a structured report (TID 1500).",
           (File("dicom_sr", "sr.dcm", ".sr.dcm"),)),
    Format("pages", "Report pages", "The report as DICOM images, which any PACS viewer shows.",
           (File("dicom_report", "pages", "-pages"),)),
)}

PRESETS = {preset.key: preset for preset in (
    Preset("pacs", "PACS", "The report as images, with the outline and its figures.", ("seg", "sr", "pages")),
    Preset("planning", "Biopsy or planning", "The gland and each target as contours and surfaces, with the report.",
           ("pdf", "stl", "rtstruct")),
    Preset("research", "Research", "Masks and figures for programs.", ("report", "nrrd", "nifti")),
)}
# fmt: on

DICOM_FORMATS = tuple(key for key, one in FORMATS.items() if one.needs_dicom)


def check_formats(names: str | Iterable[str], allowed: Iterable[str] = FORMATS) -> tuple[str, ...]:
    """The keys that a user chose, each once.

    Parameters
    ----------
    names
        A list, or a text with commas. A preset stands for those of its formats that are allowed.
    allowed
        The keys to choose among, in the order of the answer. They may include a caller's own.
    """
    allowed = tuple(allowed)
    given = {name.strip().lower() for name in (names.split(",") if isinstance(names, str) else names)} - {""}
    presets = {key: set(preset.formats) for key, preset in PRESETS.items() if set(preset.formats) & set(allowed)}
    if unknown := sorted(given - {*allowed, *presets}):
        raise InputError(f"There is no export {unknown[0]!r}; choose among {', '.join([*allowed, *presets])}.")
    chosen = given.union(*(presets.get(name, ()) for name in given))
    return tuple(key for key in allowed if key in chosen)


def paths_for(keys: Iterable[str], folder: Path, stem: str = "", *, has_zones: bool = True) -> dict[str, list[Path]]:
    """The keywords of `Outputs` that write some formats into a folder.

    Parameters
    ----------
    keys
        Of `FORMATS`.
    folder
        Where the files go.
    stem
        Begins each name. Without one the files have their plain names, such as ``seg.dcm``.
    has_zones
        False leaves out the files of the zones.
    """
    paths: dict[str, list[Path]] = {}
    for key in keys:
        for file in FORMATS[key].files:
            if has_zones or file.keyword != "zones":
                paths.setdefault(file.keyword, []).append(file.path(folder, stem))
    return paths
