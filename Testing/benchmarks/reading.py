"""Time reading beside SimpleITK's own readers, which check nothing: python -m Testing.benchmarks.reading"""

import tempfile
import timeit
from functools import partial
from pathlib import Path

import SimpleITK as sitk

from ProstateSegmentationLib.io.labels import read_labels
from ProstateSegmentationLib.io.reading import read_scan
from ProstateSegmentationLib.io.writing import write_image
from Testing.real_scans import DATA


def read_with_itk(path):
    names = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path), "", False, True) if path.is_dir() else str(path)
    return sitk.ReadImage(names, sitk.sitkFloat32)


def report(title, *calls):
    seconds = (min(timeit.repeat(call, number=1, repeat=3)) for call in calls)
    print(f"{title:36}" + "".join(f"{1000 * value:9.0f} ms" for value in seconds))


def main():
    nifti, label = (DATA / "radboud" / kind / "radboud34.nii.gz" for kind in ("images", "labels"))
    image = read_scan(nifti).image
    print(f"{'Best of three':36}{'ours':>12}{'SimpleITK':>12}")
    with tempfile.TemporaryDirectory() as folder:
        sources = {"DICOM series": DATA / "dicom" / "radboud34", "DICOM study, 4 series": DATA / "dicom" / "study"}
        for title, factors in (("", (1, 1, 1)), (", 12 times the voxels", (2, 2, 3))):
            for kind in (".nii.gz", ".nrrd"):
                sources[kind + title] = Path(folder, f"{factors[0]}{kind}")
                write_image(sitk.Cast(sitk.Expand(image, factors), sitk.sitkInt16), sources[kind + title])
        for title, path in sources.items():
            report(title, partial(read_scan, path), partial(read_with_itk, path))
        report("Atlas label", partial(read_labels, label, image, "pz=1,tz=2"))
        report(
            "Writing a mask", partial(write_image, read_labels(label, image, "gland=1+2")[0], Path(folder, "m.nii.gz"))
        )


if __name__ == "__main__":
    main()
