"""The closed outlines of a 2D mask, for pictures and RTSTRUCT."""

import numpy as np
from scipy import ndimage

from .._shared.arrays import Array, bounding_box

_HEADINGS = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])


def outlines(mask: Array) -> list[Array]:
    """Loops of (row, column) points around every piece and hole, halfway between inside and outside pixels.

    Pixels that touch at a corner alone are separate pieces. The first loop is an outer one.
    """
    padded = np.zeros(np.add(mask.shape, 2), bool)
    inside = padded[1:-1, 1:-1]
    inside[:] = mask
    # Pixel sides that face the outside, walked clockwise: each is a heading and a starting corner.
    outside = (padded[:-2, 1:-1], padded[1:-1, 2:], padded[2:, 1:-1], padded[1:-1, :-2])
    is_side = np.zeros((4, *np.add(mask.shape, 1)), bool)
    for heading, (top, left) in enumerate(((0, 0), (0, 1), (1, 1), (1, 0))):
        is_side[heading, top : top + mask.shape[0], left : left + mask.shape[1]] = inside & ~outside[heading]
    sides = np.flatnonzero(is_side)
    headings, *starts = np.unravel_index(sides, is_side.shape)
    corners, steps = np.transpose(starts), _HEADINGS[headings]
    # The next side turns right if it can, or else goes straight on, or else turns left.
    turns = np.ravel_multi_index(((headings + np.c_[[1, 0, 3]]) % 4, *(corners + steps).T), is_side.shape)
    taken = turns[is_side.ravel()[turns].argmax(axis=0), np.arange(len(sides))]
    following = np.searchsorted(sides, taken).tolist()

    points, loops, seen = corners + steps / 2 - 0.5, [], [False] * len(sides)
    for side in range(len(sides)):
        walked = []
        while not seen[side]:
            seen[side] = True
            walked.append(side)
            side = following[side]
        if walked:
            loop = points[walked[-1:] + walked + walked[:1]]
            loops.append(loop[1:-1][(loop[:-2] + loop[2:] != 2 * loop[1:-1]).any(axis=1)])
    return loops


def keyhole_outlines(mask: Array) -> list[Array]:
    """One loop for each piece, which reaches its holes through channels of no width.

    Readers of RTSTRUCT disagree on whether a loop inside another is a hole; they all fill these alike.
    """
    if not mask.any():
        return []
    around = bounding_box(mask, 0, (1, 1))
    pieces, _ = ndimage.label(mask[around])
    loops = []
    for label, box in enumerate(ndimage.find_objects(pieces), 1):
        loop, *holes = outlines(pieces[box] == label)
        for hole in holes:
            distances = np.linalg.norm(loop[:, None] - hole, axis=2)
            door, entry = np.unravel_index(distances.argmin(), distances.shape)
            loop = np.concatenate([loop[: door + 1], hole[entry:], hole[: entry + 1], loop[door:]])
        loops.append(loop + [outer.start + part.start for outer, part in zip(around, box, strict=True)])
    return loops
