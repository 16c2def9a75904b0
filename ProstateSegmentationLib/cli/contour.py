"""`prostate-seg contour`: the level set as a general tool."""

import argparse
from pathlib import Path

from ..errors import InputError
from ..parameters import DECLARATIONS
from . import options
from .terminal import progress_display, say, show_fields

_DECLARATIONS = [declaration for declaration in DECLARATIONS if declaration.needs == "level_set"]


def add_parser(subparsers: options.Subparsers) -> argparse.ArgumentParser:
    parser = options.add_command(subparsers, "contour", "outline any structure, from labelled examples and a start")
    parser.add_argument("image", metavar="IMAGE", type=Path, help="a 2D or 3D image, such as a PNG slice")
    training = parser.add_mutually_exclusive_group(required=True)
    training.add_argument(
        "--train", nargs=2, metavar=("IMAGES", "LABELS"), type=Path, help="two folders paired by name, or two files"
    )
    training.add_argument(
        "--train-slices", metavar="PARTIAL_LABEL", type=Path, help="a label on some slices of the same volume"
    )
    parser.add_argument(
        "--start", required=True, metavar="MASK_OR_CURVE", type=Path, help="a rough mask, or closed curves in .mrk.json"
    )
    parser.add_argument("-o", "--output", required=True, metavar="MASK", type=Path, help="the mask to write")
    parser.add_argument(
        "--intensity",
        action="store_true",
        help="use the intensity in the image term, as published, not a learned score",
    )
    options.add_parameter_options(parser, _DECLARATIONS)
    parser.set_defaults(run=run)
    return parser


def run(arguments: argparse.Namespace) -> None:
    import SimpleITK as sitk

    from ..contouring.contour import contour
    from ..io.reading import read_image
    from ..io.writing import PICTURE_OUTPUTS, check_image_path, write_image

    parameters, output = options.read_parameters(arguments), arguments.output
    inputs = [arguments.image, arguments.start, *(arguments.train or [arguments.train_slices])]
    if output.exists() and any(
        path.exists() and (output.samefile(path) or output.parent.samefile(path)) for path in inputs
    ):
        raise InputError(f"The output {output} is one of the inputs; choose another name.")
    image = read_image(arguments.image)
    check_image_path(output, image.GetDimension())
    with progress_display() as progress:
        result = contour(
            image,
            arguments.start,
            train=arguments.train,
            train_slices=arguments.train_slices,
            parameters=parameters,
            learned_score=not arguments.intensity,
            progress=progress,
        )
    # A viewer would show a picture of zeros and ones as all black.
    write_image(result.mask * 255 if output.suffix.lower() in PICTURE_OUTPUTS else result.mask, output)
    show_fields({"Voxels inside": int(sitk.GetArrayViewFromImage(result.mask).sum()), "Iterations": result.iterations})
    for warning in result.warnings:
        say(f"Warning: {warning}")
