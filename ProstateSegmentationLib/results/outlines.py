"""The closed outlines of a 2D mask, for pictures and RTSTRUCT."""

import numpy as np
from scipy import ndimage

from .._shared.arrays import Array

_HEADINGS = ((0, 1), (1, 0), (0, -1), (-1, 0))


def outlines(mask: Array) -> list[Array]:
    """Loops of (row, column) points around every piece and hole, halfway between inside and outside pixels.

    Pixels that touch at a corner alone are separate pieces. The first loop is an outer one.
    """
    padded = np.pad(mask != 0, 1)
    inside = padded[1:-1, 1:-1]
    # Pixel sides that face the outside, walked clockwise: each is a starting corner and a heading.
    outside = (padded[:-2, 1:-1], padded[1:-1, 2:], padded[2:, 1:-1], padded[1:-1, :-2])
    sides = dict.fromkeys(
        (row, column, heading)
        for heading, (neighbour, corner) in enumerate(zip(outside, ((0, 0), (0, 1), (1, 1), (1, 0)), strict=True))
        for row, column in (np.argwhere(inside & ~neighbour) + corner).tolist()
    )
    loops, seen = [], set()
    for side in sides:
        points = []
        while side not in seen:
            seen.add(side)
            row, column, heading = side
            down, right = _HEADINGS[heading]
            points.append((row + down / 2 - 0.5, column + right / 2 - 0.5))
            turns = ((row + down, column + right, (heading + turn) % 4) for turn in (1, 0, 3))
            side = next(turn for turn in turns if turn in sides)
        if points:
            loop = np.array(points)
            loops.append(loop[(np.roll(loop, 1, axis=0) + np.roll(loop, -1, axis=0) != 2 * loop).any(axis=1)])
    return loops


def keyhole_outlines(mask: Array) -> list[Array]:
    """One loop for each piece, which reaches its holes through channels of no width.

    Readers of RTSTRUCT disagree on whether a loop inside another is a hole; they all fill these alike.
    """
    pieces, _ = ndimage.label(mask)
    loops = []
    for label, box in enumerate(ndimage.find_objects(pieces), 1):
        loop, *holes = outlines(pieces[box] == label)
        for hole in holes:
            distances = np.linalg.norm(loop[:, None] - hole, axis=2)
            door, entry = np.unravel_index(distances.argmin(), distances.shape)
            loop = np.concatenate([loop[: door + 1], hole[entry:], hole[: entry + 1], loop[door:]])
        loops.append(loop + np.array([part.start for part in box]))
    return loops
