"""Each job that Slicer can ask for: a call to the library, between plain arguments and a plain reply."""

from pathlib import Path
from typing import Any

import ProstateSegmentationLib as psl
from ProstateSegmentationLib._shared.progress import Progress

from .conversion import as_label, in_voxel_order_of, plain, result_of
from .exchange import Exported, PlainResult, Source, Volume
from .sources import dicom_scan, scan_of


def demo(progress: Progress) -> Volume:
    from ProstateSegmentationLib.data.phantom import make_phantom

    return Volume.of(make_phantom().image)


def warm_up(library: str | None, progress: Progress) -> None:
    """Segment a small synthetic scan, so that the library and all the code are loaded before the user's first."""
    import pydicom  # noqa: F401

    from ProstateSegmentationLib.data.phantom import make_phantom

    psl.segment(make_phantom(shape=(20, 64, 64), spacing_mm=(3.5, 1.75, 1.75)).image, library=library)


def segment(source: Source, likelihood: bool, progress: Progress, **options: Any) -> PlainResult:
    return plain(psl.segment(scan_of(source), progress=progress, **options), likelihood=likelihood)


def export(
    source: Source, kept: PlainResult, inputs: list[str], outputs: list[dict[str, Any]], progress: Progress
) -> Exported:
    """``outputs`` are the keywords of one `Outputs`, or of several if a mask is wanted in several formats."""
    from ProstateSegmentationLib.export.outputs import Outputs

    every, scan = [Outputs(**keywords) for keywords in outputs], scan_of(source)
    if source.dicom_files and any(one.dicom_seg or one.rtstruct or one.dicom_sr or one.dicom_report for one in every):
        # The objects and the reports' slice numbers then follow the series, whatever Slicer's voxel order is.
        scan = dicom_scan(source)
        kept = in_voxel_order_of(scan.image, kept)
    result, inputs = result_of(scan, kept), [*inputs, *source.dicom_files]
    if any(one.dicom_sr for one in every):
        import highdicom  # noqa: F401 (its absence makes the panel offer to install it)
    for one in every:
        one.check(scan, inputs, result.regions)
    findings = [one.write(result, inputs) for one in every]
    warnings = dict.fromkeys(flag.message for one in findings for flag in one.warnings)
    files = [str(file) for one in every for file in (*one.paths(result.regions), *one.pages())]
    left = (file for one in every for file in one.leftovers(result.regions))
    return Exported(files, [*warnings, *(f"{file} is not of this export; do not send it with it." for file in left)])


def report_text(source: Source, kept: PlainResult, progress: Progress, **keywords: Any) -> str:
    from ProstateSegmentationLib.export.findings import Findings
    from ProstateSegmentationLib.export.report import Report

    return Report(Findings(result_of(scan_of(source), kept), **keywords)).text()


def new_library(path: str, progress: Progress) -> None:
    from ProstateSegmentationLib.learning import editing

    editing.new_library(path)


def add_atlas(path: str, source: Source, labels: Volume, replace: bool, note: str, progress: Progress) -> str:
    from ProstateSegmentationLib.learning import editing

    if not Path(path).exists():
        editing.new_library(path)
    label, meaning = as_label(labels)
    return editing.add_atlas(path, scan_of(source), label, meaning, replace=replace, note=note, progress=progress)


def measure_gain(path: str, progress: Progress) -> str:
    """In words; empty if the library has too few scans."""
    from ProstateSegmentationLib.learning import validation

    return str(validation.measure_gain(path, progress) or "")


def set_atlas_note(path: str, atlas_id: str, note: str, progress: Progress) -> None:
    from ProstateSegmentationLib.learning import editing

    editing.set_atlas_note(path, atlas_id, note)


def remove_atlases(path: str, ids: list[str], progress: Progress) -> None:
    from ProstateSegmentationLib.learning import editing

    editing.remove_atlases(path, ids)


def export_templates(path: str, output: str, progress: Progress) -> None:
    from ProstateSegmentationLib.learning import editing

    editing.export_templates(path, output, progress=progress)


def validate_library(path: str | None, progress: Progress) -> dict[str, tuple[float, bool]]:
    from ProstateSegmentationLib.learning import validation

    return {check.id: (check.dice, check.suspect) for check in validation.validate_library(path, progress)}


def segment_folder(folder: str, output: str, progress: Progress, **options: Any) -> dict[str, Any]:
    from ProstateSegmentationLib import batch
    from ProstateSegmentationLib.cohort.summary import INDEX

    notes: list[str] = []
    rows = batch.segment_folder(folder, output, progress=progress, notify=notes.append, **options)
    return {"rows": rows, "notes": notes, "index": str(Path(output, INDEX))}
