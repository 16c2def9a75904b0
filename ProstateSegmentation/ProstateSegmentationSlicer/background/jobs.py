"""Each job that Slicer can ask for: a call to the library, between plain arguments and a plain reply."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib._shared.progress import Progress
from ProstateSegmentationLib.cohort.layout import INDEX
from ProstateSegmentationLib.corrections.history import History
from ProstateSegmentationLib.data.phantom import make_phantom
from ProstateSegmentationLib.export.findings import Findings
from ProstateSegmentationLib.export.formats import OUTPUTS
from ProstateSegmentationLib.export.report import Report
from ProstateSegmentationLib.imaging.compressed import CompressedImage
from ProstateSegmentationLib.imaging.geometry import same_grid
from ProstateSegmentationLib.result.approval import with_approval

from .sources import Source, Volume

#: A case in the library's stored form.
Stored = dict[str, Any]


@dataclass(frozen=True)
class Exported:
    """What an export wrote."""

    files: list[str]
    #: Sentences on what was left out, such as an empty segment.
    warnings: list[str]


def demo(progress: Progress) -> Volume:
    return Volume.of(make_phantom().image)


def warm_up(library: str | None, progress: Progress) -> None:
    """Segment a small synthetic scan, so that the library and all the code are loaded before the user's first."""
    psl.segment(make_phantom(shape=(20, 64, 64), spacing_mm=(3.5, 1.75, 1.75)).image, library=library)


def segment(source: Source, progress: Progress, **options: Any) -> Stored:
    return psl.to_stored(psl.segment(source.scan(), progress=progress, **options))


def export(source: Source, stored: Stored, inputs: list[str], outputs: dict[str, Any], progress: Progress) -> Exported:
    """``outputs`` are the keywords of `Outputs`."""
    wanted, result = psl.Outputs(**outputs), psl.from_stored(stored, source.scan())
    if source.dicom_files and any(outputs.get(keyword) for keyword, one in OUTPUTS.items() if one.needs_dicom):
        # The objects and the reports' slice numbers then follow the series, whatever Slicer's voxel order is.
        result = _in_voxel_order_of(source.series(), result)
    if wanted.dicom_sr:
        import highdicom  # noqa: F401 (its absence makes the panel offer to install it)
    findings = wanted.write(result, [*inputs, *source.dicom_files])
    files = [str(file) for file in (*wanted.paths(result.regions), *wanted.pages())]
    left = [f"{file} is not of this export; do not send it with it." for file in wanted.leftovers(result.regions)]
    return Exported(files, [*dict.fromkeys(flag.message for flag in findings.warnings), *left])


def _in_voxel_order_of(series: psl.Scan, result: psl.Result) -> psl.Result:
    """The same case, with any approval, on a series that lies in the same place but may have its axes in another order."""
    if same_grid(series.image, result.scan.image):
        return result

    def moved(image: sitk.Image) -> sitk.Image:
        return sitk.Resample(image, series.image, sitk.Transform(), sitk.sitkNearestNeighbor)

    normal = np.reshape(result.gland.GetDirection(), (3, 3))[:, result.quality.slice_axis]
    cosines = normal @ np.reshape(series.image.GetDirection(), (3, 3))
    axis = int(np.abs(cosines).argmax())
    last = series.image.GetSize()[axis] - 1
    slices = tuple(index if cosines[axis] > 0 else last - index for index in result.quality.review_slices)
    prior = result.prior
    if prior:
        guides = (replace(one, guide=CompressedImage.of(moved(one.guide.image()))) for one in prior.lesions)
        prior = replace(prior, lesions=tuple(guides))
    turned = replace(
        result,
        scan=series,
        gland=moved(result.gland),
        zones=None if result.zones is None else moved(result.zones),
        likelihood=None,
        regions=tuple(replace(region, mask=moved(region.mask)) for region in result.regions),
        quality=replace(result.quality, slice_axis=axis, review_slices=slices),
        history=History(),
        prior=prior,
    )
    return with_approval(turned, result.reader, result.approved_at) if result.is_approved else turned


def report_text(source: Source, stored: Stored, psa: Any, progress: Progress, **keywords: Any) -> str:
    result = psl.Outputs(psa=psa).edited(psl.from_stored(stored, source.scan())) if False else psl.from_stored(stored, source.scan())
    return Report(Findings(result if psa is None else psl.with_psa(result, psa), **keywords)).text()


def new_library(path: str, progress: Progress) -> None:
    psl.new_library(path)


def add_atlas(path: str, source: Source, stored: Stored, replace: bool, note: str, progress: Progress) -> str:
    if not Path(path).exists():
        psl.new_library(path)
    result = psl.from_stored(stored, source.scan())
    label, meaning = (result.gland, "gland=1") if result.zones is None else (result.zones, "pz=1,tz=2")
    return psl.add_atlas(path, result.scan, label, meaning, replace=replace, note=note, progress=progress)


def measure_gain(path: str, progress: Progress) -> str:
    """In words; empty if the library has too few scans."""
    return str(psl.measure_gain(path, progress) or "")


def set_atlas_note(path: str, atlas_id: str, note: str, progress: Progress) -> None:
    psl.set_atlas_note(path, atlas_id, note)


def remove_atlases(path: str, ids: list[str], progress: Progress) -> None:
    psl.remove_atlases(path, ids)


def export_templates(path: str, output: str, progress: Progress) -> None:
    psl.export_templates(path, output, progress=progress)


def validate_library(path: str | None, progress: Progress) -> dict[str, tuple[float, bool]]:
    return {check.id: (check.dice, check.suspect) for check in psl.validate_library(path, progress)}


def segment_folder(folder: str, output: str, progress: Progress, **options: Any) -> dict[str, Any]:
    notes: list[str] = []
    rows = psl.segment_folder(folder, output, progress=progress, notify=notes.append, **options)
    return {"rows": rows, "notes": notes, "index": str(Path(output, INDEX))}
