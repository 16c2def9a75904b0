"""Small pictures by which a user tells atlases apart."""

import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from .._shared.files import PathLike, replacing
from ..errors import InputError
from ..imaging.grid import Grid, coverage, resample
from ..structures import GLAND
from .atlas import Atlas

#: The same for every atlas, so that a large gland looks large.
_WIDTH_MM = 110.0


def picture(atlas: Atlas, pixels: int = 128) -> bytes:
    """A PNG of the axial slice through the gland's centre, with its outline. The patient's left is on the right."""
    image, labels, own = atlas.unpack()
    step_mm, middle_mm = _WIDTH_MM / pixels, own.position_mm(own.index(np.zeros(3)).round())[0]
    spacing_mm = np.array([own.spacing_mm[0], step_mm, step_mm])
    grid = Grid((1, pixels, pixels), spacing_mm, np.array([middle_mm, -_WIDTH_MM / 2, -_WIDTH_MM / 2]))
    values, scanned = resample(image, own, grid)[0], coverage(own, grid)[0]
    gland = (resample(labels[..., 0], own, grid)[0] > 0.5) & scanned
    grey = np.interp(values, np.quantile(values[scanned], (0.01, 0.98)), (0, 255)) * scanned
    colours = np.repeat(grey[..., None], 3, axis=-1).astype(np.uint8)
    colours[ndimage.binary_dilation(gland) & ~gland] = GLAND.rgb
    encoded = io.BytesIO()
    Image.fromarray(colours).save(encoded, "PNG")
    return encoded.getvalue()


def write_pictures(atlases: Iterable[Atlas], folder: PathLike) -> None:
    """Write each atlas's `picture` as ID.png, in a folder that is created if need be."""
    try:
        Path(folder).mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the folder {folder} ({error.strerror}); choose another.") from error
    for atlas in atlases:
        with replacing(Path(folder, Path(f"{atlas.id}.png").name)) as scratch:
            scratch.write_bytes(picture(atlas, 256))
