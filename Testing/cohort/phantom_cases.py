"""Real batch folders in which only the segmentation is a stand-in, and edits to their masks."""

from dataclasses import replace

import SimpleITK as sitk

from ProstateSegmentationLib import Parameters, segment_folder
from ProstateSegmentationLib.comparison.prior import with_prior
from ProstateSegmentationLib.corrections.history import History
from ProstateSegmentationLib.corrections.outline import Outline, Start, quantized
from ProstateSegmentationLib.data.phantom import make_phantom
from ProstateSegmentationLib.errors import Flag
from ProstateSegmentationLib.imaging.geometry import image_like, volume_ml
from ProstateSegmentationLib.quality.quality import Quality
from ProstateSegmentationLib.result.case import Result
from ProstateSegmentationLib.result.region import Region
from ProstateSegmentationLib.structures import structure_named
from Testing.cohort.stand_ins import in_this_process, read_table

PHANTOM = make_phantom(3, shape=(18, 56, 56), spacing_mm=(4, 1.8, 1.8))
#: What is bright in T2 diffuses freely.
ADC = sitk.Cast(sitk.RescaleIntensity(PHANTOM.image, 300, 2800), sitk.sitkUInt16)


def stand_in(monkeypatch):
    """Returns the list of the scans that are segmented from now on."""
    scans = []

    def segment(scan, prior=None, **options):
        scans.append(scan)
        zones = image_like(sitk.GetArrayFromImage(PHANTOM.zones), scan.image)
        flags = (Flag("uncertain", "It is uncertain."),) if scan.dicom_files else ()
        quality = Quality(0.9, bool(flags), flags, (5,), volume_range_ml=(40.0, 50.0))
        start = Start(
            Outline.of(zones != 0, zones), likelihood=quantized(0.8 * sitk.Cast(zones != 0, sitk.sitkFloat32))
        )
        result = Result(scan, zones != 0, zones, quality, {}, Parameters(), None, {}, history=History.starting(start))
        return with_prior(result, prior) if prior else result

    in_this_process(monkeypatch)
    monkeypatch.setattr("ProstateSegmentationLib.pipeline.automatic.segment", segment)
    # Drawing the page takes most of the time.
    monkeypatch.setattr("ProstateSegmentationLib.export.report.Report.html", lambda report: str(report.facts()))
    return scans


def without_base(mask):
    voxels = sitk.GetArrayFromImage(mask)
    voxels[11:] = 0
    return image_like(voxels, mask)


def edit(path):
    sitk.WriteImage(without_base(sitk.ReadImage(path)), path)
    return volume_ml(sitk.ReadImage(path))


def rerun(out, **options):
    return {row["case"]: row for row in segment_folder(out.parent / "scans", out, jobs=1, **options)}


def folder_of(out, case):
    return out / read_table(out)[case]["folder"]


def with_lesion(result, name="Lesion 1", category=4):
    """A block in the gland, beside any earlier one."""
    mask, left = result.gland * 0, 20 + 4 * (len(result.regions) % 4)
    mask[left : left + 3, 26:30, 8:10] = 1
    return replace(result, regions=(*result.regions, Region(structure_named(name), mask, category)))
