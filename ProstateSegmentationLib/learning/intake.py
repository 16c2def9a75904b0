"""Turning a user's scans and labels into atlases, or refusing those that would harm a library."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from .._shared.files import PathLike
from .._shared.progress import Stages
from ..atlas.atlas import Atlas
from ..atlas.copies import find_duplicate
from ..atlas.library import Library
from ..errors import InputError
from ..imaging.upright import UprightScan
from ..io.companions import drawn_on
from ..io.labels import LabelSource, UnclearLabelError, read_labels
from ..io.reading import Scan, read_scan, source_name
from ..structures import TRANSITION
from .derived import with_atlases
from .faults import find_fault

_MOST_LISTED = 5


def read_labelled_scan(
    image: PathLike | sitk.Image | Scan, label: LabelSource, series: str | None = None, frame: int | None = None
) -> Scan:
    """A scan as `read_scan` gives it. Of a DICOM study, it is the series that a DICOM label was drawn on."""
    return read_scan(image, series=series, frame=frame, drawn_on=drawn_on(label))


def read_atlas(scan: Scan, label: LabelSource, meaning: str | None) -> Atlas:
    """A scan and its label as an atlas. ``meaning`` is as for `read_labels`."""
    labels, has_zones = read_labels(label, scan, meaning)
    upright = UprightScan(scan.image)
    values = upright.from_image(labels)
    if fault := find_fault(upright.voxels, values, upright.grid):
        raise InputError(f"{source_name(label, 'label')} {fault}")
    shares = np.stack([values > 0, values == TRANSITION.label], axis=-1)
    return Atlas.of(upright.voxels, shares, upright.grid, has_zones=has_zones)


def read_atlases(
    pairs: Sequence[tuple[Path, Path]],
    meaning: str | None,
    stages: Stages,
    share: float,
    *,
    series: str | None = None,
    frame: int | None = None,
) -> list[Atlas]:
    """An atlas for each (image, label), in ``share`` of the progress, or one refusal that names all that are unfit."""
    so_far = Library(())
    images: dict[str, Path] = {}
    refusals = []
    for number, (image, label) in enumerate(pairs):
        stages.begin("Reading atlases", share * number / len(pairs))
        try:
            atlas = read_atlas(read_labelled_scan(image, label, series, frame), label, meaning)
        except UnclearLabelError:
            raise
        except InputError as refusal:
            refusals.append(str(refusal))
            continue
        if twin := find_duplicate(so_far, atlas):
            refusals.append(f"{image} is the same scan as {images[twin.id]}; remove one of them.")
        else:
            so_far, images[atlas.id] = with_atlases(so_far, (*so_far.atlases, atlas)), image
    if len(refusals) > _MOST_LISTED:
        refusals[_MOST_LISTED:] = [f"{len(refusals) - _MOST_LISTED} more are refused too."]
    if refusals:
        raise InputError(" ".join(refusals))
    return list(so_far.atlases)
