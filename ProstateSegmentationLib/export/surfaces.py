"""A smooth closed surface from a mask, by surface nets on a signed distance, and its STL file."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from .._shared.arrays import Array, millilitres, smooth
from ..imaging.geometry import box_around, image_like, spacing_mm, to_lps, upright_crop, volume_ml
from ..imaging.grid import Grid, resample
from ..structures import PRODUCT

#: Cells along the side of a cube as large as the mask's box: about 1 mm each for a usual gland.
_CELLS = 48
#: How far in from its edge an end slice's cap rounds off.
_RIM_MM = 1.5
#: Pieces beyond so many, the smallest, follow their voxels without any attempt at smoothing.
_MOST_SMOOTH_PIECES = 12
_POOL_MM = 0.6


def surface(mask: sitk.Image) -> tuple[Array, Array]:
    """A smooth closed surface that encloses a mask's volume.

    Parameters
    ----------
    mask
        Non-zero inside. Each separate piece has its own surface. That loses detail under about a twentieth of the
        piece's size or, if much of the piece would be lost, follows its voxels.

    Returns
    -------
    vertices : (n, 3) array
        In LPS mm.
    triangles : (m, 3) array
        Indices of the vertices, facing outwards.
    """
    crop = upright_crop(mask, box_around(mask))
    if _is_one_piece(crop):
        return _piece_surface(crop)
    labels, _ = ndimage.label(sitk.GetArrayViewFromImage(crop))
    pieces = [(labels[box] == label, box) for label, box in enumerate(ndimage.find_objects(labels), 1)]
    pieces.sort(key=lambda piece: -np.count_nonzero(piece[0]))
    vertices, triangles, used = [], [], 0
    for number, (inside, box) in enumerate(pieces):
        piece = image_like(inside.astype(np.uint8), crop[box[::-1]])
        points, corners = _piece_surface(piece) if number < _MOST_SMOOTH_PIECES else _voxel_surface(piece)
        vertices.append(points)
        triangles.append(corners + used)
        used += len(points)
    return np.concatenate(vertices), np.concatenate(triangles)


def _is_one_piece(crop: sitk.Image) -> bool:
    """Fine pixels are pooled first, so a speck that all but touches the body counts as a part of it."""
    inside = sitk.GetArrayViewFromImage(crop) != 0
    for axis, step in enumerate(np.maximum(_POOL_MM // spacing_mm(crop), 1).astype(int)):
        planes = np.moveaxis(inside, axis, 0)
        pooled = planes[::step].copy(order="K")
        for offset in range(1, step):
            pooled[: len(planes[offset::step])] |= planes[offset::step]
        inside = np.moveaxis(pooled, 0, axis)
    return bool(ndimage.label(inside)[1] == 1)


def _piece_surface(crop: sitk.Image) -> tuple[Array, Array]:
    """The surface of an upright mask of one piece, which fills its box."""
    spacing, volume = spacing_mm(crop), volume_ml(crop)
    size_mm = crop.GetSize()[::-1] * spacing
    # Cells much finer than the pixels would only trace a small lesion's jagged edge.
    cell_mm = max(float(size_mm.prod()) ** (1 / 3) / _CELLS, min(0.8 * spacing.min(), size_mm.min() / 10))
    # Nor do pixels much finer than the cells add anything.
    x, y, z = np.maximum(0.7 * cell_mm // spacing[::-1], 1).astype(int).tolist()
    coarse = crop[x // 2 :: x, y // 2 :: y, z // 2 :: z] if min(size_mm) > 4 * cell_mm else crop
    if volume_ml(coarse):
        depth, grid = _smooth_depth(coarse, cell_mm)
        if millilitres(np.count_nonzero(depth > 0), grid.spacing_mm) >= 0.7 * volume:
            return _mesh(depth, grid, coarse, volume)
    return _voxel_surface(crop)


def _voxel_surface(crop: sitk.Image) -> tuple[Array, Array]:
    inside, spacing = sitk.GetArrayViewFromImage(crop) != 0, spacing_mm(crop)
    depth = np.pad(np.kron(inside, np.ones((2, 2, 2), np.float32)), 2) - 0.5
    return _mesh(depth, Grid(depth.shape, spacing / 2, -1.25 * spacing), crop, volume_ml(crop))


def section(vertices: Array, triangles: Array, axis: int, position: float) -> Array:
    """The (n, 2, 3) line segments in which a surface meets the plane at ``position`` along one of its coordinates."""
    starts = vertices[triangles]
    ends = np.roll(starts, 1, axis=1)
    crossing = (starts[..., axis] > position) != (ends[..., axis] > position)
    starts, ends = starts[crossing], ends[crossing]
    share = (position - starts[:, [axis]]) / (ends - starts)[:, [axis]]
    return np.asarray(starts + share * (ends - starts)).reshape(-1, 2, 3)


def _smooth_depth(crop: sitk.Image, step: float) -> tuple[Array, Grid]:
    """A smoothed signed distance to an upright mask's edge, on a grid of cubes whose side is ``step`` mm."""
    spacing = spacing_mm(crop)
    size_mm = crop.GetSize()[::-1] * spacing
    margin = np.ceil(5 * step / spacing).astype(int)
    padded = np.pad(sitk.GetArrayViewFromImage(crop) != 0, [(n, n) for n in margin])
    shape = np.ceil(size_mm / step).astype(int) + 8
    fine = Grid(tuple(shape), np.full(3, step), (size_mm - spacing - (shape - 1) * step) / 2)
    depth = resample(_depth_mm(padded, spacing), Grid(padded.shape, spacing, -margin * spacing), fine)
    return smooth(depth, 1.2 * step, fine.spacing_mm), fine


def _mesh(depth: Array, grid: Grid, crop: sitk.Image, enclosed_ml: float) -> tuple[Array, Array]:
    index, triangles = _surface_nets(depth)
    vertices = to_lps(crop, grid.position_mm(index) / spacing_mm(crop))
    return _inflate(_relax(vertices, triangles), triangles, 1000 * enclosed_ml), triangles


def stl(vertices_lps_mm: Array, triangles: Array) -> bytes:
    """A binary STL file whose header names its coordinate system as Slicer expects."""
    facets = np.zeros(len(triangles), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
    normals = _area_normals(vertices_lps_mm, triangles)
    facets["normal"] = normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
    facets["corners"] = vertices_lps_mm[triangles]
    header = f"{PRODUCT} output in mm. SPACE=LPS".encode().ljust(80)
    return header + len(facets).to_bytes(4, "little") + facets.tobytes()


def _depth_mm(mask: Array, spacing: Array) -> Array:
    """Signed distance within each slice, positive inside. Interpolating it between slices leaves no terraces."""
    axis = int(spacing.argmax())
    slices, pixel = np.moveaxis(mask, axis, 0), np.delete(spacing, axis)
    depth, used = np.zeros(slices.shape, np.float32), np.flatnonzero(slices.any(axis=(1, 2)))
    for i in used:
        inside, outside = (ndimage.distance_transform_edt(side, pixel) for side in (slices[i], ~slices[i]))
        depth[i] = np.where(slices[i], inside - pixel.min() / 2, pixel.min() / 2 - outside)
    for i in np.setdiff1d(np.arange(len(slices)), used):
        # Mirroring the nearest slice closes the surface half a slice beyond it.
        nearest = depth[used[np.abs(used - i).argmin()]]
        depth[i] = -np.maximum(np.abs(nearest), min(_RIM_MM, nearest.max()))
    return np.moveaxis(depth, 0, axis)


def _surface_nets(field: Array) -> tuple[Array, Array]:
    """The zero level as array indices and triangles: a vertex in each cell it crosses, a quad about each edge."""
    inside = _without_pinches(np.pad(field[1:-1, 1:-1, 1:-1] > 0, 1))
    strides = np.array([field.shape[1] * field.shape[2], field.shape[2], 1])
    crossings, quads = [], []
    for axis in range(3):
        start = np.argwhere(np.diff(inside, axis=axis))
        flat = start @ strides
        near, far = np.abs(field.flat[flat]) + 1e-6, np.abs(field.flat[flat + strides[axis]]) + 1e-6
        crossings.append(start + np.outer(near / (near + far), np.eye(3)[axis]))
        u, v = strides[(axis + 1) % 3], strides[(axis + 2) % 3]
        cells = flat[:, None] - [0, v, u + v, u]
        quads.append(np.where(inside.flat[flat][:, None], cells, cells[:, ::-1]))
    corners = np.unique(np.concatenate(quads).ravel(), return_inverse=True)[1].reshape(-1, 4)
    vertices = _sum_at_vertices(corners, np.concatenate(crossings)) / np.bincount(corners.ravel())[:, None]
    return vertices, corners[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def _without_pinches(inside: Array) -> Array:
    """Fill in wherever two voxels touch along an edge alone, since four triangles would meet there."""
    count = -1
    while count != (count := int(inside.sum())):
        for axis in range(3):
            plane = np.moveaxis(inside, axis, 0)
            a, b, c, d = plane[:, :-1, :-1], plane[:, :-1, 1:], plane[:, 1:, :-1], plane[:, 1:, 1:]
            pinched = (a == d) & (b == c) & (a != b)
            a |= pinched
            b |= pinched
    return inside


def _relax(vertices: Array, triangles: Array) -> Array:
    """Even out the facets that the cells leave."""
    counts = np.bincount(triangles.ravel())[:, None]
    for _ in range(3):
        vertices = _sum_at_vertices(triangles, vertices[triangles].mean(axis=1)) / counts
    return vertices


def _inflate(vertices: Array, triangles: Array, volume_mm3: float) -> Array:
    """Move every vertex the same way along its normal, to give back the volume that smoothing took."""
    for _ in range(10):
        normals = _sum_at_vertices(triangles, _area_normals(vertices, triangles)) / 3
        areas = np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
        enclosed = np.sum((vertices - vertices.mean(axis=0)) * normals) / 3
        if abs(enclosed / volume_mm3 - 1) < 1e-4:
            break
        vertices = vertices + normals / areas * (volume_mm3 - enclosed) / areas.sum()
    return vertices


def _area_normals(vertices: Array, triangles: Array) -> Array:
    a, b, c = vertices[triangles.T]
    return np.asarray(np.cross(b - a, c - a) / 2)


def _sum_at_vertices(faces: Array, vectors: Array) -> Array:
    """Add each face's vector to all of its vertices."""
    return np.stack([np.bincount(faces.ravel(), np.repeat(part, faces.shape[1])) for part in vectors.T], axis=1)
