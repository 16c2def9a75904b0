"""Zooming, windowing and aiming the views on the gland."""

import numpy as np
from numpy.typing import ArrayLike

from ProstateSegmentationLib._shared.arrays import Array

from . import nodes
from .nodes import Node, Volume

#: A view's shorter side spans this many times the gland's largest diameter.
_SLICE_SPAN, _3D_SPAN = 2.4, 1.6
#: In diameters from the gland's centre: the voxels that set the window, and those that are nearly all gland.
_WINDOW_REACH, _CORE_REACH = 0.8, 0.25
#: The gland's median is at least this grey, from 0 to 1, however bright the urine beside it.
_LEAST_GREY = 1 / 3
#: From the gland towards the camera, in RAS: from the front, and a little from above.
_TOWARDS_CAMERA = np.array([0, 0.96, 0.28])


def zoom_slice_views(diameter_mm: float) -> None:
    for view in nodes.nodes_of_class("vtkMRMLSliceNode"):
        width, height, depth = view.GetFieldOfView()
        scale = _SLICE_SPAN * diameter_mm / min(width, height)
        view.SetFieldOfView(scale * width, scale * height, depth)


def aim_cameras(centre_ras: ArrayLike, diameter_mm: float) -> None:
    """Fill the 3D views with the gland. A small cube takes the place of Slicer's box, which would lie out of sight."""
    half_span_mm = _3D_SPAN * diameter_mm / 2
    for node in nodes.nodes_of_class("vtkMRMLCameraNode"):
        camera = node.GetCamera()
        distance_mm = half_span_mm / np.tan(np.radians(camera.GetViewAngle() / 2))
        camera.SetFocalPoint(centre_ras)
        camera.SetPosition(centre_ras + distance_mm * _TOWARDS_CAMERA)
        camera.SetViewUp(0, 0, 1)
        camera.OrthogonalizeViewUp()
        camera.SetParallelScale(half_span_mm)
        node.ResetClippingRange()
    for view in nodes.nodes_of_class("vtkMRMLViewNode"):
        view.SetBoxVisible(False)
        view.SetAxisLabelsVisible(False)
        if view.GetOrientationMarkerType() == view.OrientationMarkerTypeNone:
            view.SetOrientationMarkerType(view.OrientationMarkerTypeCube)


def reset_clipping() -> None:
    """A loaded scene's cameras may clip away all that they are aimed at."""
    for node in nodes.nodes_of_class("vtkMRMLCameraNode"):
        node.ResetClippingRange()


def set_window(volume: Node, centre_lps: Array, diameter_mm: float) -> None:
    """Window a volume on the gland, unless the user has set its window.

    Slicer's automatic window, and the one in a DICOM header, follow the fat beside the coil and leave the gland dark.
    """
    display, grid = volume.GetDisplayNode(), nodes.read_volume(volume)
    if not (display and (display.GetAutoWindowLevel() or _has_header_window(display))):
        return
    around, core = (_voxels_near(grid, centre_lps, reach * diameter_mm) for reach in (_WINDOW_REACH, _CORE_REACH))
    if not core.size:
        return
    darkest, brightest = np.nanpercentile(around, (0.5, 99.5))
    brightest = min(brightest, darkest + (np.nanmedian(core) - darkest) / _LEAST_GREY)
    if darkest < brightest:
        display.AutoWindowLevelOff()
        display.SetWindowLevelMinMax(darkest, brightest)


def window_alike(volume: Node, model: Node, centre_lps: Array, diameter_mm: float) -> None:
    """Window a scan so that its gland is as grey as that of another scan, which lies in the same place."""
    levels = []
    for grid in map(nodes.read_volume, (model, volume)):
        around, core = (_voxels_near(grid, centre_lps, reach * diameter_mm) for reach in (_WINDOW_REACH, _CORE_REACH))
        levels.append((np.nanpercentile(around, 0.5), np.nanmedian(core)) if core.size else (0, 0))
    (dark, middle), (own_dark, own_middle) = levels
    if dark < middle and own_dark < own_middle and (shown := model.GetDisplayNode()):
        ends = np.array([shown.GetWindowLevelMin(), shown.GetWindowLevelMax()])
        volume.GetDisplayNode().SetWindowLevelMinMax(
            *own_dark + (ends - dark) / (middle - dark) * (own_middle - own_dark)
        )


def _voxels_near(grid: Volume, centre_lps: Array, reach_mm: float) -> Array:
    centre, reach = np.linalg.solve(grid.steps_mm, centre_lps - grid.origin), reach_mm / np.array(grid.spacing)
    low, high = (np.maximum(np.round(end), 0).astype(int)[::-1] for end in (centre - reach, centre + reach + 1))
    return grid.voxels[tuple(map(slice, low, high))]


def _has_header_window(display: Node) -> bool:
    """The DICOM module keeps the header's window as the first preset, and applies it."""
    return bool(display.GetNumberOfWindowLevelPresets()) and np.allclose(
        (display.GetWindow(), display.GetLevel()), (display.GetWindowPreset(0), display.GetLevelPreset(0))
    )
