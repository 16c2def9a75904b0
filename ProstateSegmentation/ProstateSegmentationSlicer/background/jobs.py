"""Each job that Slicer can ask for: a call to the library, between plain arguments and a plain reply."""

import uuid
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
from ProstateSegmentationLib.export.formats import OUTPUTS
from ProstateSegmentationLib.export.report import Report
from ProstateSegmentationLib.imaging.compressed import CompressedImage
from ProstateSegmentationLib.imaging.geometry import same_grid
from ProstateSegmentationLib.io.companions import drawn_on
from ProstateSegmentationLib.pipeline.stage_maps import StageMaps
from ProstateSegmentationLib.result.adc import with_study_adc
from ProstateSegmentationLib.result.approval import with_approval
from ProstateSegmentationLib.result.stored import is_of_scan

from .sources import Source, Volume, held

#: A case in the library's stored form.
Stored = dict[str, Any]


#: The "result" that `fuse_again` last gave, and the "code" of its registration.
_last_fused: dict[str, Any] = {}


@dataclass(frozen=True)
class SentCase:
    """A result of the scene, on its way to the child process."""

    source: Source
    stored: Stored

    def result(self) -> psl.Result:
        return psl.from_stored(self.stored, self.source.scan())


@dataclass(frozen=True)
class StoredPrior:
    """An earlier study in the DICOM database, and a SEG or RTSTRUCT of it."""

    study_files: tuple[str, ...]
    outline_file: str

    def result(self) -> psl.Result:
        try:
            scan = psl.read_scan(self.study_files, drawn_on=drawn_on(self.outline_file))
            return with_study_adc(psl.from_outline(scan, self.outline_file))
        except psl.InputError as refusal:
            raise psl.InputError(f"The prior cannot be used. {refusal}") from refusal


@dataclass(frozen=True)
class Fused:
    """What running the fusion again gave. Its images are small, and have their own grids."""

    #: None if no parameter was changed.
    stored: Stored | None
    maps: dict[str, sitk.Image]
    #: Each registered atlas's image and gland; empty if Slicer has those of this code already.
    atlases: dict[str, tuple[sitk.Image, sitk.Image]]
    atlases_code: str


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


def hold(volume: Volume, progress: Progress) -> None:
    """Keep a volume for the next jobs. None of them can take it for another: a stored case knows its scan's digest."""
    held["volume"] = volume


def segment(source: Source, progress: Progress, prior: SentCase | StoredPrior | None = None, **options: Any) -> Stored:
    earlier = prior.result() if prior else None
    return psl.to_stored(psl.segment(source.scan(), progress=progress, prior=earlier, **options))


def fuse_again(case: SentCase, parameters: Any, known_atlases: str, progress: Progress) -> Fused:
    """The registration stays in this process, so that the next call for the same scan only fuses."""
    last = _last_fused.get("result")
    if last and is_of_scan(case.stored, last.scan):
        result = replace(psl.from_stored(case.stored, last.scan), stages=last.stages)
    else:
        result = case.result()
    fused = _last_fused["result"] = psl.fuse_again(result, parameters, progress=progress)
    stages = fused.stages
    assert isinstance(stages, StageMaps)
    if getattr(result.stages, "registration", None) is not stages.registration:
        _last_fused["code"] = uuid.uuid4().hex
    code, atlases = _last_fused["code"], {}
    if code != known_atlases:
        atlases = {name: (stages.cropped(name), stages.cropped(f"{name}-outline")) for name in stages.atlases}
    stored = psl.to_stored(fused) if fused.parameters != result.parameters else None
    return Fused(stored, {name: stages.cropped(name) for name in stages.maps}, atlases, code)


def compare(case: SentCase, prior: SentCase | StoredPrior, same_patient: bool, progress: Progress) -> Stored:
    progress("Comparing with the prior", 0.2)
    return psl.to_stored(psl.with_prior(case.result(), prior.result(), same_patient))


def export(case: SentCase, inputs: list[str], outputs: dict[str, Any], progress: Progress) -> Exported:
    """``outputs`` are the keywords of `Outputs`."""
    wanted, result, source = psl.Outputs(**outputs), case.result(), case.source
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
    """The same case, with any approval, on a series in the same place, whose axes may be in another order."""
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
        regions=tuple(replace(region, mask=moved(region.mask)) for region in result.regions),
        quality=replace(result.quality, slice_axis=axis, review_slices=slices),
        history=History(),
        prior=prior,
    )
    return with_approval(turned, result.reader, result.approved_at) if result.is_approved else turned


def report_text(case: SentCase, keywords: dict[str, Any], progress: Progress) -> str:
    # With no file named, this writes nothing.
    return Report(psl.Outputs(**keywords).write(case.result())).text()


def new_library(path: str, progress: Progress) -> None:
    psl.new_library(path)


def add_atlas(path: str, case: SentCase, replace: bool, note: str, progress: Progress) -> str:
    if not Path(path).exists():
        psl.new_library(path)
    result = case.result()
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
