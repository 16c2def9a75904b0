"""How true surfaces, sectors and diameters are and, with --times, how long each output takes."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.spatial import KDTree

from ProstateSegmentationLib.export.formats import FORMATS, OUTPUTS
from ProstateSegmentationLib.export.outputs import Outputs
from ProstateSegmentationLib.export.overlay import write_overlay
from ProstateSegmentationLib.export.surfaces import surface
from ProstateSegmentationLib.imaging.geometry import box_around, image_like, to_lps, upright_crop, volume_ml
from ProstateSegmentationLib.measurement.gland import measure
from ProstateSegmentationLib.measurement.lesions import measure_lesions
from ProstateSegmentationLib.measurement.sectors import SECTORS, sector_map
from ProstateSegmentationLib.pipeline.automatic import segment
from ProstateSegmentationLib.result.lesions import with_lesions
from Testing.dicom_series import write_series
from Testing.real_scans import DATA
from Testing.shapes import image_of, result_of

FILES = {"gland": "g.nii.gz", "zones": "z.seg.nrrd", "sectors": "s.nii.gz", "surface": "s.stl"}
FILES |= {"dicom_seg": "seg.dcm", "rtstruct": "rt.dcm", "dicom_sr": "sr.dcm", "dicom_report": "pages"}


def fidelity(path):
    gland = sitk.ReadImage(path) != 0
    sizes, (vertices, triangles) = measure(gland), surface(gland)
    crop = upright_crop(gland, box_around(gland))
    voxels = np.pad(sitk.GetArrayViewFromImage(crop), 1)
    faces = np.concatenate([np.argwhere(np.diff(voxels, axis=axis)) + np.eye(3)[axis] / 2 - 1 for axis in range(3)])
    distances = KDTree(to_lps(crop, faces)).query(vertices)[0]
    return {
        "Ellipsoid over outlined volume": sizes.ellipsoid_ml / sizes.volume_ml,
        "Vertex to nearest voxel face centre, mean mm": distances.mean(),
        "Vertex to nearest voxel face centre, largest mm": distances.max(),
        "Triangles": len(triangles),
    }


def sectors(path):
    zones = sitk.ReadImage(path)
    zones = upright_crop(zones, box_around(zones))
    fitted, geometric = (sitk.GetArrayFromImage(sector_map(zones != 0, given)) for given in (zones, None))
    peripheral = np.array([False, *(sector.region.startswith("PZ") for sector in SECTORS)])
    return {
        "Sectors present": len(np.unique(fitted[fitted != 0])),
        "Share of voxels in the right zone, without zones": (peripheral[fitted] == peripheral[geometric])[
            fitted != 0
        ].mean(),
    }


def diameter_error(random):
    """For an ellipsoid at any slant and place, centred on a slice of 0.5 x 0.5 x 3 mm voxels."""
    longest, slant = random.uniform(5, 25), random.uniform(0, np.pi)
    z, y, x = (np.indices((11, 60, 60)).T * (3, 0.5, 0.5) - (15, *random.uniform(14.5, 15, 2))).T
    along, across = x * np.cos(slant) + y * np.sin(slant), y * np.cos(slant) - x * np.sin(slant)
    mask = image_of(np.hypot(along, np.hypot(across, z) / random.uniform(0.5, 1)) < longest / 2, (0.5, 0.5, 3))
    (lesion,) = measure_lesions(with_lesions(result_of(mask), {"Lesion": mask}))
    return {"Error of the axial diameter, mm": lesion.diameter_mm - longest}


def print_spread(title, rows):
    print(f"{len(rows)} {title}: least, median, most")
    for name in rows[0]:
        print(
            f"  {name}: " + ", ".join(f"{value:.2f}" for value in np.percentile([r[name] for r in rows], [0, 50, 100]))
        )


def with_three_lesions(result):
    inside = to_lps(result.gland, np.argwhere(sitk.GetArrayViewFromImage(result.gland)))
    labels = np.zeros(result.gland.GetSize()[::-1], np.uint8)
    labels[sitk.GetArrayViewFromImage(result.gland) != 0] = sum(
        number * (np.linalg.norm(inside - inside.mean(axis=0) - place, axis=1) < 6)
        for number, place in enumerate(((12, 8, 0), (-6, -9, 5), (-10, 9, -6)), 1)
    )
    return with_lesions(result, image_like(labels, result.gland), [4, 3, None])


def study(_):
    """A usual scan, with its ADC map and its sagittal and coronal T2."""
    return segment(DATA / "dicom/study"), DATA / "dicom/study"


def large(folder):
    """The largest reference gland, on a DICOM series of 1024 x 1024 pixels and twice as many slices."""
    path = max(DATA.glob("radboud/labels/*.nii.gz"), key=lambda path: volume_ml(sitk.ReadImage(path)))
    scan = sitk.ReadImage(DATA / "radboud/images" / path.name)
    size = (1024, 1024, 2 * scan.GetDepth())
    spacing = np.multiply(scan.GetSpacing(), scan.GetSize()) / size
    place = sitk.Transform(), sitk.sitkLinear, scan.GetOrigin(), spacing.tolist(), scan.GetDirection()
    write_series(sitk.Resample(scan, size, *place), folder / "series")
    return result_of(sitk.ReadImage(path), folder / "series"), folder / "series"


def print_times(result, source, folder):
    """All the outputs come first, so they pay for every import. `measure` is a process of its own, with all of them."""
    files = {kind: folder / name for kind, name in FILES.items()}
    reports = [folder / f"r.{kind}" for kind in ("json", "txt", "html", "pdf")]
    writers = {"all": Outputs(**files, reports=reports, psa=6.5).write}
    writers |= {key: Outputs.in_folder([key], folder).write for key in FORMATS}
    writers["overlay"] = partial(write_overlay, path=folder / "o.png")
    Outputs(zones=folder / "outline.seg.nrrd").write(result)
    command = [sys.executable, "-m", "ProstateSegmentationLib", "measure", source, folder / "outline.seg.nrrd"]
    options = [f"{OUTPUTS[kind].option}={path}" for kind, path in files.items()]
    options += [f"--report={path}" for path in reports]
    for name, words in (("measure, no output", command), ("measure, all", command + options)):
        writers[name] = lambda _, words=words: subprocess.run(words, check=True, capture_output=True)
    print("{} x {} x {} voxels,".format(*result.gland.GetSize()), f"{result.volume_ml:.0f} mL: wall s, CPU s")
    for name, write in writers.items():
        wall, cpu = time.perf_counter(), sum(os.times()[:4])
        write(result)
        print(f"  {name}: {time.perf_counter() - wall:.2f}, {sum(os.times()[:4]) - cpu:.2f}")


def main():
    if "--times" in sys.argv:
        for case in (study, large):
            with tempfile.TemporaryDirectory() as folder:
                result, source = case(Path(folder))
                print_times(with_three_lesions(result), source, Path(folder))
        return
    labels = [path for name in ("radboud", "other-sites") for path in sorted(DATA.glob(f"{name}/labels/*.nii.gz"))]
    print_spread("reference glands", [fidelity(path) for path in labels])
    rows = [sectors(path) for path in labels if path.name.startswith("radboud")]
    print_spread("with zones", rows)
    print(f"  All 38 present: {sum(row['Sectors present'] == 38 for row in rows)}")
    random = np.random.default_rng(0)
    print_spread("ellipsoids", [diameter_error(random) for _ in range(100)])


if __name__ == "__main__":
    main()
