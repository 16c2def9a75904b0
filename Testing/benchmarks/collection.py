"""The real scans of the benchmarks, and libraries that never saw the scans they are tested on."""

import shutil
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import SimpleITK as sitk

import ProstateSegmentationLib as psl
from Testing.real_scans import DATA

#: As in the built-in library.
TEMPLATES = 8
NINE = ("00", "04", "08", "13", "18", "21", "25", "30", "36")
FOLDS = 3
ZONES = "pz=1,tz=2"


@dataclass(frozen=True)
class Case:
    image: Path

    @property
    def name(self):
        return self.image.name.removesuffix(".nii.gz")

    @property
    def site(self):
        return self.name.rstrip("0123456789")

    @property
    def label(self):
        return self.image.parents[1] / "labels" / self.image.name


def cases(folder):
    found = [Case(path) for path in sorted((DATA / folder / "images").glob("*.nii.gz"))]
    if not found:
        raise SystemExit(f"There are no scans in {DATA / folder}; set PROSTATE_SEG_DATA.")
    return found


def resampled(image, spacing_mm):
    size = [round(n * old / new) for n, old, new in zip(image.GetSize(), image.GetSpacing(), spacing_mm, strict=True)]
    place = image.GetOrigin(), spacing_mm, image.GetDirection()
    return sitk.Resample(image, size, sitk.Transform(), sitk.sitkLinear, *place, useNearestNeighborExtrapolator=True)


def add_work_option(parser):
    parser.add_argument(
        "--work", type=Path, required=True, help="a folder outside the project, which keeps libraries between runs"
    )


def library_of(members, path, **recipe):
    """Build a library, unless an earlier run left it."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            images, labels = Path(scratch, "images"), Path(scratch, "labels")
            images.mkdir(), labels.mkdir()
            for case in members:
                shutil.copy(case.image, images), shutil.copy(case.label, labels)
            start = time.perf_counter()
            psl.build_library(images, labels, path, labels=ZONES, **recipe)
            print(f"Built {path.name} from {len(members)} scans in {time.perf_counter() - start:.0f} s.", flush=True)
    return psl.load_library(path)


def nine(work):
    """Pairs of a case and its library: here the other 18 Radboud scans, with the nine."""
    members = [case for case in cases("radboud") if case.name[-2:] in NINE]
    library = library_of(members, work / "nine.atlas")
    return [(case, library) for case in cases("radboud") if case not in members]


def _folds(work):
    """Every third Radboud scan, and a library of templates made from the rest."""
    everyone = cases("radboud")
    for fold in range(FOLDS):
        held_out = everyone[fold::FOLDS]
        members = [case for case in everyone if case not in held_out]
        yield held_out, library_of(members, work / f"templates{fold}.atlas", templates=TEMPLATES)


def templates_alone(work):
    """Cross-validation without the appearance model."""
    return [(case, library) for held_out, library in _folds(work) for case in held_out]


def cross_validation(work):
    """Every third Radboud scan, with templates of the rest and the built-in network that was trained on the rest.

    The committee's first network saw every scan, and each of the other three missed one of these folds.
    """
    built_in, pairs = psl.load_library(), []
    for number, (held_out, library) in enumerate(_folds(work), 1):
        network = {key: array for key, array in built_in.models["appearance"].items() if key.startswith(f"{number}.")}
        library = replace(library, models={**library.models, "appearance": network}, architecture=built_in.architecture)
        pairs += [(case, library) for case in held_out]
    return pairs


def other_sites(work):
    library = psl.load_library()
    return [(case, library) for case in cases("other-sites")]


def local_libraries(work):
    """For each outside hospital, the built-in library with all its scans added, and each scan's atlas id."""
    work.mkdir(parents=True, exist_ok=True)
    libraries = {}
    for site in sorted({case.site for case in cases("other-sites")}):
        path, members = work / f"{site}.atlas", [case for case in cases("other-sites") if case.site == site]
        if not path.exists():
            psl.new_library(path)
        for case in members:
            if case.name not in {atlas.note for atlas in psl.load_library(path).atlases}:
                start = time.perf_counter()
                psl.add_atlas(path, case.image, case.label, note=case.name)
                print(f"Added {case.name} in {time.perf_counter() - start:.0f} s.", flush=True)
        library = psl.load_library(path)
        ids = {atlas.note: atlas.id for atlas in library.atlases}
        libraries[site] = library, {case: ids[case.name] for case in members}
    return libraries


def local_atlases(work):
    """Each outside scan, with the built-in library and up to five other scans of its hospital.

    An atlas carries all that was learned from its scan, so leaving it out gives the library that never saw it.
    """
    for library, ids in local_libraries(work).values():
        for case, own in ids.items():
            yield case, library.without([own])


def isotropic(work):
    """The outside scans without an endorectal coil, and their labels, resampled to 1 mm."""
    for case in (case for case in cases("other-sites") if case.site == "ucl"):
        copy = Case(work / "isotropic" / "images" / case.image.name)
        for source, target in ((case.image, copy.image), (case.label, copy.label)):
            target.parent.mkdir(parents=True, exist_ok=True)
            image = resampled(sitk.ReadImage(source, sitk.sitkFloat32), (1, 1, 1))
            sitk.WriteImage(image > 0.5 if source == case.label else image, target)
        yield copy, None


SETS = {
    "nine": nine,
    "cross-validation": cross_validation,
    "templates-alone": templates_alone,
    "other-sites": other_sites,
    "local-atlases": local_atlases,
    "isotropic": isotropic,
}
