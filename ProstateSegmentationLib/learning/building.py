"""Building a library from labelled scans."""

from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from .._shared.files import PathLike
from .._shared.progress import Progress, Stages
from ..atlas.library import Library, Model, load_library, save_library
from ..errors import InputError
from ..imaging.grid import grid_around, resample, upright
from ..io.labels import read_labels
from ..io.pairing import pair_folders
from ..network.appearance import join
from ..network.simulation import Subject
from ..structures import TRANSITION
from .derived import learn_priors, learn_projection, with_atlases
from .editing import check_library_path, locked
from .intake import read_atlases, read_labelled_scan
from .templates import make_templates


def _subject(pair: tuple[Path, Path], meaning: str | None) -> Subject:
    """A whole scan at 1 mm: unlike an atlas, it shows what is not prostate far from the gland too."""
    image = read_labelled_scan(*pair).image
    (voxels, own), (labels, _) = upright(image), upright(read_labels(pair[1], image, meaning)[0])
    grid = grid_around(own.centre_mm, 2 * own.spacing_mm * own.shape, np.array([own.spacing_mm[0], 1, 1]), own)
    voxels, gland, transition = (
        resample(volume, own, grid) for volume in (voxels, labels > 0, labels == TRANSITION.label)
    )
    return Subject.of(voxels, gland, transition, grid.spacing_mm)


def _train(
    pairs: Sequence[tuple[Path, Path]], meaning: str | None, steps: int, committee: bool, stages: Stages
) -> Model:
    from ..network.training import train

    subjects = [_subject(pair, meaning) for pair in pairs]
    groups = [subjects]
    if committee:
        groups += [[subject for n, subject in enumerate(subjects) if n % 3 != third] for third in range(3)]

    def report(number: int, done: float) -> None:
        stages.begin("Training the appearance model", 0.1 + 0.9 * (number + done) / len(groups))

    return join([train(group, steps, partial(report, number)) for number, group in enumerate(groups)])


def build_library(
    images: PathLike,
    labels_folder: PathLike,
    output: PathLike,
    *,
    labels: str | None = None,
    templates: int = 0,
    training_steps: int = 0,
    committee: bool = False,
    credit: str = "",
    progress: Progress | None = None,
) -> Library:
    """Learn a library from two folders paired by name, and from nothing else.

    Parameters
    ----------
    images, labels_folder
        Scans, as files or DICOM folders, and their labels in any format. One pair that is unfit refuses the whole.
    output
        The new ``.atlas`` file. An existing one is refused.
    labels
        What the labels' values mean, as in "pz=1,tz=2".
    templates
        If not 0, that many population templates are stored in place of the scans.
    training_steps
        If not 0, the appearance model is trained too, which needs PyTorch and labelled zones.
    committee
        Adds three networks that each miss a third of the scans; together they vary less on other scanners.
    credit
        Where the scans and labels come from.
    progress
        Called with the stage's name and the share done, 0 to 1.

    Returns
    -------
    Library
        As it was written.
    """
    check_library_path(output, may_exist=False)
    pairs, _ = pair_folders(images, labels_folder)
    if not 0 <= templates <= len(pairs) or (templates and len(pairs) < 2):
        raise InputError(
            f"{len(pairs)} scans cannot be averaged into {templates} templates; give more scans or ask for fewer."
        )
    if committee and not (training_steps and len(pairs) >= 3):
        raise InputError("A committee needs training steps and three scans or more; give them, or leave it out.")
    if training_steps and not find_spec("torch"):
        raise InputError('Training the appearance model needs PyTorch; install it with `pip install ".[train]"`.')
    stages = Stages(progress)
    share = 0.1 if training_steps else 1.0
    atlases = read_atlases(pairs, labels, stages, 0.15 * share)
    if training_steps and not all(atlas.has_zones for atlas in atlases):
        raise InputError("Training the appearance model needs both zones in every label; ask for no training steps.")
    stages.begin("Learning signatures", 0.15 * share)
    models = {"projection": learn_projection(atlases)}
    stages.begin("Learning level set priors", 0.3 * share)
    models["priors"] = learn_priors(atlases)
    stored = make_templates(atlases, templates, stages, (0.45 * share, share)) if templates else atlases
    if training_steps:
        models["appearance"] = _train(pairs, labels, training_steps, committee, stages)
    with locked(output):
        check_library_path(output, may_exist=False)
        save_library(with_atlases(Library((), models, credit), stored), output)
    stages.end()
    return load_library(output)
