"""`prostate-seg library`: make, change and check atlas libraries."""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

from . import options
from .terminal import progress_display, say, show


def add_parser(subparsers: options.Subparsers) -> argparse.ArgumentParser:
    parser = options.add_command(subparsers, "library", "make, change and check atlas libraries")
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def action(function: Callable[[argparse.Namespace], None], summary: str) -> argparse.ArgumentParser:
        added = options.add_command(actions, function.__name__.lstrip("_"), summary)
        added.set_defaults(run=function)
        return added

    build = action(_build, "learn a library from labelled scans alone")
    new = action(_new, "start a library of your own from the built-in one")
    add = action(_add, "add a labelled scan, or two folders of them, to a library")
    learn = action(_learn, "learn from five more of a library's scans, and print the gain")
    note = action(_note, "change the note of an atlas")
    remove = action(_remove, "remove atlases from a library")
    info = action(_info, "describe a library and its atlases, as JSON")
    validate = action(_validate, "segment each atlas with the others, and name suspect labels")
    export = action(_export, "write a copy with population templates in place of single scans")

    for each in (new, add, learn, note, remove, validate, export):
        each.add_argument("library", metavar="LIB", type=Path, help="the library file, NAME.atlas")
    info.add_argument("--thumbnails", metavar="FOLDER", type=Path, help="also write a picture of each atlas, as ID.png")
    info.add_argument("library", metavar="LIB", type=Path, nargs="?", help="default: the built-in library")

    build.add_argument("images", metavar="IMAGES", type=Path, help="a folder of T2 scans")
    build.add_argument("label_folder", metavar="LABELS", type=Path, help="a folder of their labels, paired by name")
    build.add_argument("-o", "--output", metavar="LIB", type=Path, required=True, help="the library file to write")
    options.add_labels_option(build)
    build.add_argument(
        "--templates", metavar="N", type=options.count, default=0, help="store N population templates, not the scans"
    )
    build.add_argument(
        "--training-steps",
        metavar="N",
        type=options.count,
        default=0,
        help="also train the appearance model for N steps (needs PyTorch)",
    )
    build.add_argument("--committee", action="store_true", help="train four networks in place of one")
    build.add_argument("--credit", metavar="TEXT", default="", help="where the scans and labels come from")

    add.add_argument("image", metavar="IMAGE", type=Path, help="an image file, a DICOM folder, or a folder of them")
    add.add_argument("label", metavar="LABEL", type=Path, help="its gland or zone labels, or a folder of them")
    add.add_argument("--replace", action="store_true", help="replace the atlas of a scan that the library holds")
    add.add_argument("--note", metavar="TEXT", default="", help="your own words, to tell the atlas from others")
    options.add_labels_option(add)
    options.add_scan_options(add)

    note.add_argument("id", metavar="ID", help="an atlas id, as `library info` lists them")
    note.add_argument("text", metavar="TEXT", help='the note; "" deletes it')

    remove.add_argument("ids", metavar="ID", nargs="+", help="atlas ids, as `library info` lists them")

    export.add_argument("-o", "--output", metavar="OUT", type=Path, required=True, help="the library file to write")
    export.add_argument("--templates", metavar="N", type=options.count, default=8, help="how many (default 8)")
    return parser


def _summarise(path: Path | None) -> str:
    """A line on what a library now holds. It also tells the user if that includes patient images."""
    from ..atlas.library import PATIENT_IMAGE_NOTICE, load_library

    library = load_library(path)
    if library.holds_patient_images:
        say(PATIENT_IMAGE_NOTICE)
    templates = sum(atlas.is_template for atlas in library.atlases)
    return f"{path}: templates {templates}, single scans {len(library.atlases) - templates}"


def _list_unpaired(images: Path, labels: Path) -> None:
    from ..io.pairing import pair_folders

    for path in pair_folders(images, labels)[1]:
        say(f"Left out, for want of a matching scan or label: {path}")


def _build(arguments: argparse.Namespace) -> None:
    from ..learning.building import build_library

    _list_unpaired(arguments.images, arguments.label_folder)
    with progress_display() as progress:
        build_library(
            arguments.images,
            arguments.label_folder,
            arguments.output,
            labels=arguments.labels,
            templates=arguments.templates,
            training_steps=arguments.training_steps,
            committee=arguments.committee,
            credit=arguments.credit,
            progress=progress,
        )
    show(_summarise(arguments.output))


def _new(arguments: argparse.Namespace) -> None:
    from ..learning.editing import new_library

    new_library(arguments.library)
    show(_summarise(arguments.library))


def _add(arguments: argparse.Namespace) -> None:
    from ..io.pairing import holds_scans
    from ..learning.editing import DuplicateScanError

    is_folders = holds_scans(arguments.image) and arguments.label.is_dir()
    add = _folder_adder(arguments) if is_folders else _scan_adder(arguments)
    try:
        ids = add(arguments.replace)
    except DuplicateScanError as duplicate:
        if not (sys.stdin and sys.stdin.isatty() and _agrees(f"{duplicate} Replace? [y/N]")):
            raise
        ids = add(True)
    say(_summarise(arguments.library))
    show("\n".join(ids))
    _report_learning(arguments.library, say)


def _report_learning(path: Path, tell: Callable[[str], None]) -> None:
    from ..atlas.library import load_library
    from ..learning.fine_tuning import without_delta
    from ..learning.validation import measure_gain

    if waiting := without_delta(load_library(path)):
        say(f"Single scans that vote but have not fine-tuned the networks: {len(waiting)}. See `library learn`.")
    with progress_display() as progress:
        gain = measure_gain(path, progress)
    if gain:
        tell(str(gain))


def _learn(arguments: argparse.Namespace) -> None:
    from ..learning.editing import learn_library

    with progress_display() as progress:
        learn_library(arguments.library, progress)
    show(_summarise(arguments.library))
    _report_learning(arguments.library, show)


def _note(arguments: argparse.Namespace) -> None:
    from ..learning.editing import set_atlas_note

    set_atlas_note(arguments.library, arguments.id, arguments.text)


def _agrees(question: str) -> bool:
    say(question)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _scan_adder(arguments: argparse.Namespace) -> Callable[[bool], list[str]]:
    from ..learning.editing import add_atlas
    from ..learning.intake import read_labelled_scan

    scan = read_labelled_scan(arguments.image, arguments.label, arguments.series, arguments.frame)
    given = arguments.library, scan, arguments.label, arguments.labels

    def add(replace: bool) -> list[str]:
        with progress_display() as progress:
            added = add_atlas(*given, replace=replace, note=arguments.note, progress=progress)
        for note in (*scan.notes, *(f"Warning: {flag.message}" for flag in scan.flags)):
            say(note)
        return [added]

    return add


def _folder_adder(arguments: argparse.Namespace) -> Callable[[bool], list[str]]:
    from ..learning.editing import add_atlases

    _list_unpaired(arguments.image, arguments.label)
    given = arguments.library, arguments.image, arguments.label, arguments.labels, arguments.series, arguments.frame

    def add(replace: bool) -> list[str]:
        with progress_display() as progress:
            return add_atlases(*given, replace=replace, note=arguments.note, progress=progress)

    return add


def _remove(arguments: argparse.Namespace) -> None:
    from ..learning.editing import remove_atlases

    remove_atlases(arguments.library, arguments.ids)
    show(_summarise(arguments.library))


def _info(arguments: argparse.Namespace) -> None:
    from ..atlas.library import PATIENT_IMAGE_NOTICE, load_library

    library = load_library(arguments.library)
    if arguments.thumbnails:
        from ..atlas.pictures import write_pictures

        write_pictures(library.atlases, arguments.thumbnails)
    show(json.dumps(library.describe(), indent=2))
    if library.holds_patient_images:
        say(PATIENT_IMAGE_NOTICE)


def _validate(arguments: argparse.Namespace) -> None:
    from ..learning.validation import validate_library

    with progress_display() as progress:
        checks = validate_library(arguments.library, progress=progress)
    for check in checks:
        show(f"{check.id}  Dice {check.dice:.3f}{'  SUSPECT' if check.suspect else ''}")
    show(f"Mean leave-one-out Dice: {fmean(check.dice for check in checks):.3f}")
    if suspects := [check.id for check in checks if check.suspect]:
        say(f"Warning: Check the labels of {', '.join(suspects)}; `library remove` takes an atlas out.")


def _export(arguments: argparse.Namespace) -> None:
    from ..learning.editing import export_templates

    with progress_display() as progress:
        export_templates(arguments.library, arguments.output, count=arguments.templates, progress=progress)
    show(_summarise(arguments.output))
