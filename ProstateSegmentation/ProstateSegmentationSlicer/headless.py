"""The command line's `segment` and `batch` inside Slicer, where they can also save scenes."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer

from ProstateSegmentationLib import cli
from ProstateSegmentationLib._shared.files import replacing
from ProstateSegmentationLib.cli import batch, segment
from ProstateSegmentationLib.cohort.summary import GLAND, REPORT, ZONES
from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.reading import read_image, read_scan, stem
from ProstateSegmentationLib.io.writing import check_output_path

from . import tasks
from .background import conversion
from .background.exchange import Volume
from .background.process import python_slicer
from .logic import ProstateSegmentationLogic
from .scene import nodes, views
from .scene.outline import Outline
from .settings import Settings

if TYPE_CHECKING:
    from ProstateSegmentationLib.results.result import Result

SCENE = "scene.mrb"


def main(argv: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    parser, commands = cli.new_parser("prostate_seg.py")
    one, many = segment.add_parser(commands), batch.add_parser(commands)
    one.add_argument("--scene", metavar="FILE.mrb", type=Path, help="save the scan and its result as a Slicer scene")
    one.set_defaults(run=_segment)
    many.add_argument("--scenes", action="store_true", help=f"save {SCENE}, which holds the scan, for each case")
    many.set_defaults(run=_batch)
    return cli.execute(parser, argv)


def _segment(arguments: argparse.Namespace) -> None:
    if arguments.scene:
        check_output_path(arguments.scene)
        if arguments.scene.suffix != ".mrb":
            raise InputError(f"Cannot save a scene as {arguments.scene}; end the name with .mrb.")
    result = segment.segment_and_write(arguments)
    if arguments.scene:
        _save_scene(arguments.scene, stem(arguments.scan), result, arguments.psa, arguments)


def _batch(arguments: argparse.Namespace) -> int:
    arguments.python = python_slicer()
    rows = batch.segment_and_show(arguments)
    for row in rows:
        folder = arguments.output / (row["folder"] or "")
        if arguments.scenes and row["folder"] and not (folder / SCENE).exists():
            scan = read_scan(row["source"], frame=arguments.frame)
            zones = read_image(folder / ZONES) if (folder / ZONES).exists() else None
            labels = Volume.of(scan.image).holding(conversion.labels_of(read_image(folder / GLAND), zones).voxels)
            report = json.loads((folder / REPORT).with_suffix(".json").read_bytes())
            result = conversion.result_of(scan, labels, report)
            _save_scene(folder / SCENE, row["case"], result, report["psa"], arguments)
    return batch.status(rows)


def _save_scene(path: Path, name: str, result: "Result", psa: Any, arguments: argparse.Namespace) -> None:
    slicer.mrmlScene.Clear(0)
    # Slicer cannot load a scene again if the name of a node with a file holds an ampersand.
    name = name.replace("&", "+")
    volume, outcome = nodes.add_volume(Volume.of(result.scan.image), name), conversion.outcome_of(result)
    outcome.record["options"] = tasks.method_options(arguments.library, result.parameters, arguments.atlases)
    outline, settings = Outline.create(volume, outcome), Settings(ProstateSegmentationLogic())
    settings.choose(volume, outline)
    settings.set_psa("" if psa is None else str(psa))
    views.show(volume, outline)
    with replacing(path) as scratch:
        if not slicer.mrmlScene.WriteToMRB(str(scratch)):
            raise InputError(f"Slicer could not save the scene {path}; choose another place or free some space.")
