"""How true the surfaces and diameters are to the reference labels, and how long each output takes."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.spatial import KDTree

from ProstateSegmentationLib.imaging.geometry import box_around, to_lps, upright_crop
from ProstateSegmentationLib.results.export import Outputs
from ProstateSegmentationLib.results.measurements import measure
from ProstateSegmentationLib.results.metrics import evaluate
from ProstateSegmentationLib.results.overlay import write_overlay
from ProstateSegmentationLib.results.surfaces import surface
from Testing.real_scans import DATA
from Testing.shapes import result_of


def fidelity(path):
    gland = sitk.ReadImage(path) != 0
    sizes, (vertices, triangles) = measure(gland), surface(gland)
    crop = upright_crop(gland, box_around(gland))
    voxels = np.pad(sitk.GetArrayViewFromImage(crop), 1)
    faces = np.concatenate([np.argwhere(np.diff(voxels, axis=axis)) + np.eye(3)[axis] / 2 - 1 for axis in range(3)])
    distances = KDTree(to_lps(crop, faces)).query(vertices)[0]
    enclosed_ml = np.linalg.det(vertices[triangles]).sum() / 6000
    return {
        "Ellipsoid over outlined volume": sizes.ellipsoid_ml / sizes.volume_ml,
        "Surface volume error, %": 100 * (enclosed_ml / sizes.volume_ml - 1),
        "Vertex to nearest voxel face centre, mean mm": distances.mean(),
        "Vertex to nearest voxel face centre, largest mm": distances.max(),
        "Triangles": len(triangles),
    }


def print_times(folder):
    result = result_of(sitk.ReadImage(DATA / "radboud/labels/radboud34.nii.gz"), DATA / "dicom/radboud34")
    files = {"gland": "g.nii.gz", "zones": "z.seg.nrrd", "surface": "s.stl", "dicom_seg": "s.dcm", "rtstruct": "r.dcm"}
    writers = {kind: Outputs(**{kind: folder / name}).write for kind, name in files.items()}
    writers |= {kind: Outputs(reports=[folder / f"r.{kind}"]).write for kind in ("json", "html")}
    writers |= {
        "overlay": partial(write_overlay, path=folder / "o.png"),
        "evaluate": partial(evaluate, reference=sitk.BinaryDilate(result.gland, [3, 3, 0])),
    }
    print("\nOutput: wall s, CPU s (first call, with its imports)")
    for name, write in writers.items():
        wall, cpu = time.perf_counter(), time.process_time()
        write(result)
        print(f"{name}: {time.perf_counter() - wall:.2f}, {time.process_time() - cpu:.2f}")


def main():
    rows = [fidelity(path) for path in sorted(DATA.glob("*/labels/*.nii.gz"))]
    print(f"{len(rows)} reference glands: least, median, most")
    for name in rows[0]:
        print(f"{name}: " + ", ".join(f"{value:.2f}" for value in np.percentile([r[name] for r in rows], [0, 50, 100])))
    with tempfile.TemporaryDirectory() as folder:
        print_times(Path(folder))


if __name__ == "__main__":
    main()
