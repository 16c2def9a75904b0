"""Building a library from labelled scans."""

from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from .._shared.files import PathLike
from .._shared.progress import Progress, Stages
from ..atlas.atlas import Atlas
from ..atlas.library import BUILT_IN, Library, Model, load_library, save_library
from ..errors import InputError
from ..imaging.grid import grid_around, resample, upright
from ..io.labels import read_labels
from ..io.pairing import pair_folders
from ..io.reading import read_scan
from ..network.appearance import join
from ..network.simulation import Subject
from .derived import learn_priors, learn_projection, with_atlases
from .editing import check_library_path, locked
from .intake import read_atlas
from .templates import make_templates


def _subject(pair: tuple[Path, Path], meaning: str | None) -> Subject:
    """A whole scan at 1 mm: unlike an atlas, it shows what is not prostate far from the gland too."""
    image = read_scan(pair[0]).image
    (voxels, own), (labels, _) = upright(image), upright(read_labels(pair[1], image, meaning)[0])
    grid = grid_around(own.centre_mm, 2 * own.spacing_mm * own.shape, np.array([own.spacing_mm[0], 1, 1]), own)
    voxels, gland, transition = (resample(volume, own, grid) for volume in (voxels, labels > 0, labels == 2))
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


def _read_atlases(pairs: Sequence[tuple[Path, Path]], meaning: str | None, stages: Stages, share: float) -> list[Atlas]:
    built_in = load_library() if BUILT_IN.exists() else None
    atlases: list[Atlas] = []
    for number, (image, label) in enumerate(pairs):
        stages.begin("Reading atlases", share * number / len(pairs))
        atlas = read_atlas(read_scan(image), label, meaning, built_in)
        for earlier, (twin, _) in zip(atlases, pairs, strict=False):
            if earlier.id == atlas.id:
                raise InputError(f"{image} is the same scan as {twin}; remove one of them.")
        atlases.append(atlas)
    return atlases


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

    ``labels`` says what the label values mean, as in "pz=1,tz=2". With ``templates``, that many
    population templates are stored in place of the scans. With ``training_steps``, the appearance
    model is trained too, which needs PyTorch and labelled zones. A ``committee`` adds three networks
    that each miss a third of the scans; together they vary less on other scanners than one does.
    """
    check_library_path(output)
    pairs, _ = pair_folders(images, labels_folder)
    if not 0 <= templates <= len(pairs) or (templates and len(pairs) < 2):
        raise InputError(
            f"{len(pairs)} scans cannot be averaged into {templates} templates; give more scans or ask for fewer."
        )
    if committee and not (training_steps and len(pairs) >= 3):
        raise InputError("A committee needs --training-steps and three scans or more; give them, or leave it out.")
    if training_steps and not find_spec("torch"):
        raise InputError('Training the appearance model needs PyTorch; install it with `pip install ".[train]"`.')
    stages = Stages(progress)
    share = 0.1 if training_steps else 1.0
    atlases = _read_atlases(pairs, labels, stages, 0.15 * share)
    if training_steps and not all(atlas.has_zones for atlas in atlases):
        raise InputError("Training the appearance model needs both zones in every label; leave out --training-steps.")
    stages.begin("Learning signatures", 0.15 * share)
    models = {"projection": learn_projection(atlases)}
    stages.begin("Learning level set priors", 0.3 * share)
    models["priors"] = learn_priors(atlases)
    kept = make_templates(atlases, templates, stages, (0.45 * share, share)) if templates else atlases
    if training_steps:
        models["appearance"] = _train(pairs, labels, training_steps, committee, stages)
    with locked(output):
        save_library(with_atlases(Library((), models, credit), kept), output)
    stages.end()
    return load_library(output)
