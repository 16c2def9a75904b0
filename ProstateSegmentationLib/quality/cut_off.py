"""Whether a scan ends inside an outline."""

import numpy as np

from .._shared.arrays import Array, Box

#: Of the largest cross-section: how much may lie on a face of the scan, by the outline or by the atlases' vote.
CUT_SHARE = 0.45


def is_cut_off(mask: Array, box: Box, voxels: Array) -> bool:
    """Whether the scan ends at a large cross-section of an outline.

    The scan ends at its faces, or where the blank padding of an earlier program begins, which may be oblique.

    Parameters
    ----------
    mask
        The outline's voxels within ``box``, which is the smallest that holds them.
    voxels
        The whole scan.
    """
    mask = mask != 0
    # Counting across the rows of every slice at once is far quicker than a section at a time.
    counts = mask.sum(axis=0, dtype=np.uint16)
    largest = max(map(np.count_nonzero, mask)), counts.sum(axis=1).max(), counts.sum(axis=0).max()
    for axis in range(3):
        sections, least = np.moveaxis(mask, axis, 0), CUT_SHARE * largest[axis]
        values = np.moveaxis(voxels[(*box[:axis], slice(None), *box[axis + 1 :])], axis, 0)
        for way, start in ((1, box[axis].start), (-1, len(values) - box[axis].stop)):
            inside, column = sections[::way], values[::way][: start + len(sections)]
            # Padding that reaches the outline has one value from the face up to there, which is seldom so.
            if start and np.count_nonzero(column[0] == column[start - 1]) <= least:
                continue
            depths = _padding_depths(column, voxels[box], ~mask) - start
            at_end = np.take_along_axis(inside, np.maximum(depths, 0)[None], 0)[0] * (depths >= 0)
            if np.count_nonzero(at_end if start else np.logical_or(at_end, inside[0])) > least:
                return True
    return False


def _padding_depths(values: Array, around: Array, beside: Array) -> Array:
    """How many voxels of blank padding lie under each voxel of the first face of ``values``.

    Padding has the face's commonest value. If that also fills those voxels ``around`` the gland that lie ``beside``
    it, it is mere background.
    """
    levels, counts = np.unique(values[0], return_counts=True)
    blank = levels[counts.argmax()]
    if np.count_nonzero((around == blank) & beside) > 0.75 * np.count_nonzero(beside):
        return np.zeros(values.shape[1:], int)
    return np.asarray((values != blank).argmax(axis=0))
