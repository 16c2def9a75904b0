"""The command line's `segment`, `measure` and `batch` inside Slicer, where they can also save scenes."""

import argparse
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import slicer

import ProstateSegmentationLib as psl
from ProstateSegmentationLib import InputError, Result, cli
from ProstateSegmentationLib._shared.files import replacing, scratch_folder
from ProstateSegmentationLib.cli import batch, measure, segment
from ProstateSegmentationLib.cohort.layout import SCENE
from ProstateSegmentationLib.cohort.review import open_batch
from ProstateSegmentationLib.io.reading import stem
from ProstateSegmentationLib.io.writing import check_output_path

from .background.process import python_slicer
from .logic import ProstateSegmentationLogic
from .scene import views
from .scene.case import add_case
from .settings import Settings


def main(argv: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    parser, commands = cli.new_parser("prostate_seg.py")
    for command, write in ((segment, segment.segment_and_write), (measure, measure.measure_and_write)):
        one = command.add_parser(commands)
        one.add_argument(
            "--scene", metavar="FILE.mrb", type=Path, help="save the scan and its result as a Slicer scene"
        )
        one.set_defaults(run=partial(_one_case, write))
    many = batch.add_parser(commands)
    many.add_argument("--scenes", action="store_true", help=f"save {SCENE}, which holds the scan, for each case")
    many.set_defaults(run=_batch)
    return cli.execute(parser, argv)


def _one_case(write: Callable[[argparse.Namespace], Result], arguments: argparse.Namespace) -> None:
    if arguments.scene:
        check_output_path(arguments.scene)
        if arguments.scene.suffix != ".mrb":
            raise InputError(f"Cannot save a scene as {arguments.scene}; end the name with .mrb.")
    result = write(arguments)
    if arguments.scene:
        _save_scene(arguments.scene, stem(arguments.scan), result)


def _batch(arguments: argparse.Namespace) -> int:
    arguments.python = python_slicer()
    rows = batch.segment_and_show(arguments)
    if arguments.scenes:
        results = open_batch(arguments.output, arguments.folder, follow_edits=False)
        # A scene that is still there is of the present result, since the batch removes it when a case is redone.
        for row in rows:
            if row["folder"] and not (path := arguments.output / row["folder"] / SCENE).exists():
                case = results.load(row["case"])
                _save_scene(path, case.name, case.result)
                results.record_scene(case.name)
    return batch.status(rows)


def _save_scene(path: Path, name: str, result: Result) -> None:
    slicer.mrmlScene.Clear(0)
    outline = add_case(name, result, psl.aligned_companions(result.scan, result.gland))
    Settings(ProstateSegmentationLogic()).choose(outline.volume, outline)
    views.show(outline.volume, outline)
    # Slicer names the scene inside the bundle after its file, up to the first dot, so a scratch's name will not do.
    with replacing(path) as scratch, scratch_folder(path.parent, private=True) as folder:
        if not slicer.mrmlScene.WriteToMRB(str(folder / SCENE)):
            raise InputError(f"Slicer could not save the scene {path}; choose another place or free some space.")
        shutil.copyfile(folder / SCENE, scratch)
