"""`prostate-seg batch`: segment a cohort."""

import argparse
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from ..export.formats import FORMATS, PRESETS
from . import options
from .terminal import progress_display, say, show_fields

if TYPE_CHECKING:
    from ..cohort.store.rows import Row


def add_parser(subparsers: options.Subparsers) -> argparse.ArgumentParser:
    parser = options.add_command(subparsers, "batch", "segment every scan in a folder, resuming an earlier run")
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="image files and DICOM studies, at any depth")
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True, help="the folder for the results")
    parser.add_argument("--psa", "--psa-list", metavar="FILE.csv", type=Path, help="a table of case and PSA in ng/mL")
    parser.add_argument("--references", metavar="FOLDER", type=Path, help="true labels to score against, by name")
    options.add_labels_option(parser)
    parser.add_argument(
        "--export",
        metavar="KINDS",
        action="append",
        default=[],
        help=f"also write these: {', '.join([*FORMATS, *PRESETS])}; or scan, for nnU-Net and pyradiomics",
    )
    parser.add_argument(
        "--timeout", metavar="SECONDS", type=options.number, help="when to give up on a case (default: 600)"
    )
    parser.add_argument("--frame", metavar="N", type=options.count, help="the volume to read from each 4D file")
    parser.add_argument(
        "--jobs", metavar="N", type=options.count, help="scans at once (default: one a core, as far as memory allows)"
    )
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on this Dask cluster, which must see the same files"
    )
    options.add_method_options(parser)
    parser.set_defaults(run=run, python=None)
    return parser


def segment_and_show(arguments: argparse.Namespace) -> list["Row"]:
    """Run the batch, and print its totals and every case that needs a look."""
    parameters = options.read_parameters(arguments)

    from ..batch import segment_folder
    from ..cohort.layout import INDEX, TABLE
    from ..cohort.run.workers import TIMEOUT_S

    with progress_display() as progress:
        rows = segment_folder(
            arguments.folder,
            arguments.output,
            library=arguments.library,
            parameters=parameters,
            atlases=arguments.atlases,
            frame=arguments.frame,
            psa=arguments.psa,
            references=arguments.references,
            labels=arguments.labels,
            export=",".join(arguments.export),
            timeout_s=TIMEOUT_S if arguments.timeout is None else arguments.timeout,
            jobs=arguments.jobs,
            scheduler=arguments.scheduler,
            progress=progress,
            notify=say,
            python=arguments.python,
        )
    for row in rows:
        if row["status"] == "ok" and row["message"]:
            say(f"{row['case']}: {row['message']}")
        elif row["status"] != "ok":
            say(f"{row['case']} ({row['status']}): {row['message'] or 'Check this outline.'}")
    counts, reviews = (Counter(row[column] for row in rows) for column in ("status", "review"))
    missing = counts["refused"] + counts["failed"]
    show_fields(
        {
            "Cases": len(rows),
            "Segmented": len(rows) - missing,
            "Doubtful": counts["doubtful"],
            "With flags": sum(bool(row["flags"]) for row in rows),
            "Corrected": reviews["corrected"],
            "Approved": reviews["approved"],
            "Without a result": missing,
            "Table": arguments.output / TABLE,
            "Index page": arguments.output / INDEX,
        }
    )
    return rows


def status(rows: list["Row"]) -> int:
    """1 if any case has no result of this run's settings."""
    return int(any(row["folder"] is None or row["outdated"] for row in rows))


def run(arguments: argparse.Namespace) -> int:
    return status(segment_and_show(arguments))
