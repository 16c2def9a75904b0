"""PNG, JPEG, TIFF and BMP. A pixel counts as 1 mm, since a picture's resolution describes paper."""

import warnings
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..stored import NO_ORIENTATION, Stored, check_size, damaged


def read_picture(path: Path) -> Stored:
    """Colour becomes grey, and what is transparent becomes black. The pages of a TIFF are slices."""
    from PIL import Image, ImageSequence

    pages = []
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=("PNG", "JPEG", "TIFF", "BMP")) as file:
            check_size([*file.size, getattr(file, "n_frames", 1)], str(path))
            for page in ImageSequence.Iterator(file):
                if page.mode.startswith(("I", "F")):
                    pages.append(np.array(page))
                else:
                    colour = page.convert("RGBA")
                    pages.append(
                        np.array(Image.alpha_composite(Image.new("RGBA", page.size, "black"), colour).convert("L"))
                    )
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} claims more pixels than a picture may have; crop it or save it again.") from error
    except (SyntaxError, TypeError) as error:
        raise damaged(str(path)) from error
    voxels = np.stack(pages) if len(pages) > 1 else pages[0]
    return Stored(voxels[None], np.eye(voxels.ndim), np.zeros(voxels.ndim), flags=(NO_ORIENTATION,))
