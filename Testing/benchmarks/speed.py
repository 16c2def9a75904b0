"""Whole-process time and peak memory of each command, on small and large inputs. Run it on an idle machine."""

import argparse
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.atlas.library import save_library
from ProstateSegmentationLib.learning.derived import with_atlases
from Testing.benchmarks.collection import ZONES, add_work_option, cases, nine, resampled
from Testing.benchmarks.process import COMMAND, measured
from Testing.benchmarks.table import print_header, print_row
from Testing.real_scans import DATA


def large_library(work, path):
    """The built-in templates and copies of the nine, 200 atlases in all."""
    library, scans = psl.load_library(), nine(work)[0][1]
    sources = [scans.atlases[number % 9] for number in range(200 - len(library.atlases))]
    copies = [replace(atlas, id=f"scan-{number}") for number, atlas in enumerate(sources)]
    thumbnails = {copy.id: scans.models["thumbnails"][atlas.id] for copy, atlas in zip(copies, sources, strict=True)}
    library = replace(library, models={**library.models, "thumbnails": {**library.models["thumbnails"], **thumbnails}})
    save_library(with_atlases(library, [*library.atlases, *copies]), path)


def contour_commands(case, out):
    """A picture with ten others to learn from, and a volume with every third slice labelled."""
    for kind in ("images", "labels"):
        (out / kind).mkdir()
        *examples, picture = sorted((DATA / "corpus-callosum" / kind).iterdir())[:11]
        for path in examples:
            shutil.copy(path, out / kind)
    label = sitk.ReadImage(case.label) > 0
    for source, name in ((sitk.ReadImage(picture) > 0, "start.png"), (label, "start.nrrd")):
        sitk.WriteImage(sitk.BinaryDilate(source, [3, 3, 0][: source.GetDimension()]), out / name)
    for index in range(label.GetDepth()):
        if index % 3:
            label[:, :, index] = 0
    sitk.WriteImage(label, out / "some.nrrd")
    flat = [DATA / "corpus-callosum" / "images" / picture.name, "--train", out / "images", out / "labels"]
    solid = [case.image, "--train-slices", out / "some.nrrd"]
    return {
        "`contour`, a picture and ten examples": ["contour", *flat, "--start", out / "start.png", "-o", out / "c.png"],
        "a volume, every third slice labelled": [
            "contour",
            *solid,
            "--start",
            out / "start.nrrd",
            "-o",
            out / "c.nrrd",
        ],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_work_option(parser)
    work = parser.parse_args().work
    named = {case.name: case for case in cases("radboud")}
    usual, largest, dicom = named["radboud14"], named["radboud16"], DATA / "dicom" / "radboud34"
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        image = sitk.ReadImage(usual.image)
        sitk.WriteImage(resampled(image, np.divide(image.GetSpacing(), (2.24, 2.24, 2)).tolist()), out / "fine.nii.gz")
        large_library(work, out / "large.atlas")
        for name in ("own", "five"):
            psl.new_library(out / f"{name}.atlas")
        for kind in ("image", "label"):
            (out / f"five-{kind}s").mkdir()
            for case in [case for case in cases("other-sites") if case.site == "ucl"][:5]:
                shutil.copy(getattr(case, kind), out / f"five-{kind}s")

        def segment(scan, *options):
            return ["segment", scan, "-o", out / "gland.nii.gz", *options]

        build = ["library", "build", usual.image.parent, usual.label.parent, "--labels", ZONES]
        add = [usual.image, usual.label, "--labels", ZONES]
        repeated = {
            "`--version`": ["--version"],
            "`segment`, 320 × 320 × 20, 49 mL": segment(usual.image),
            "ten times the voxels": segment(out / "fine.nii.gz"),
            "a gland of 316 mL": segment(largest.image),
            "a library of 200 atlases": segment(usual.image, "--library", out / "large.atlas"),
            "the nine, with no appearance model": segment(usual.image, "--library", work / "nine.atlas"),
            "a DICOM study of four series": segment(DATA / "dicom" / "study"),
            "a DICOM series": segment(dicom),
            "with STL": segment(dicom, "--surface", out / "gland.stl"),
            "with the HTML report": segment(dicom, "--report", out / "report.html"),
            "with DICOM SEG and RTSTRUCT": segment(dicom, "--dicom-seg", out / "seg.dcm", "--rtstruct", out / "rt.dcm"),
            "`evaluate`": ["evaluate", usual.label, usual.label],
        }
        once = {
            **contour_commands(usual, out),
            "`library add`": ["library", "add", out / "own.atlas", *add],
            "five scans at once": ["library", "add", out / "five.atlas", out / "five-images", out / "five-labels"],
            "to 200 atlases": ["library", "add", out / "large.atlas", *add],
            "`segment` with those five": segment(cases("other-sites")[-1].image, "--library", out / "five.atlas"),
            "`library build`, 27 scans": [*build, "-o", out / "scans.atlas"],
            "with `--templates 8`": [*build, "--templates", 8, "-o", out / "templates.atlas"],
        }
        print_header("Command", "Seconds", "Peak MB")
        for jobs, runs in ((repeated, 3), (once, 1)):
            for name, words in jobs.items():
                seconds, peak = np.median([measured([*COMMAND, *words]) for _ in range(runs)], axis=0)
                print_row(name, f"{seconds:.1f}", f"{peak:.0f}")


if __name__ == "__main__":
    main()
