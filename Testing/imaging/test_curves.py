import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation
from skimage.measure import points_in_poly

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.imaging.planes import polygon_distance
from ProstateSegmentationLib.io.markups import read_curves
from Testing.corrections.drawing import markup, ring, save_markups

RING = ring((10, -20, 30), (15, 22), axis=2)
UNEVEN = np.delete(ring((10, -20, 30), (15, 22), count=12), [1, 2, 7], axis=0) @ Rotation.random(None, 0).as_matrix()


@pytest.mark.parametrize("system", ["LPS", "RAS"])
def test_a_file_saved_by_slicer_gives_the_curve_that_slicer_draws(tmp_path, system):
    pytest.importorskip("slicer_core", reason="the comparison needs Slicer's own curve node")
    import slicer
    from vtkmodules.util.numpy_support import vtk_to_numpy

    scene = slicer.vtkMRMLScene()
    node = scene.AddNode(slicer.vtkMRMLMarkupsClosedCurveNode())
    for point in UNEVEN:
        node.AddControlPoint(*point)
    node.UnsetNthControlPointPosition(4)
    storage = scene.AddNode(slicer.vtkMRMLMarkupsJsonStorageNode())
    storage.SetFileName(str(tmp_path / "curve.mrk.json"))
    storage.SetCoordinateSystem(storage.GetCoordinateSystemFromString(system))
    assert storage.WriteData(node)
    assert f'"{system}"' in (tmp_path / "curve.mrk.json").read_text()
    drawn_lps = vtk_to_numpy(node.GetCurvePointsWorld().GetData()) * (-1, -1, 1)
    (curve,) = read_curves(tmp_path / "curve.mrk.json")
    np.testing.assert_allclose(np.vstack([curve, curve[0]]), drawn_lps, atol=1e-3)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(count=st.integers(3, 40), seed=st.integers(0, 999))
def test_any_ring_in_any_plane_is_accepted_as_the_periodic_cubic_spline(count, seed):
    radii = np.random.default_rng(seed).uniform(18, 20, (count, 1))
    points = ring(np.zeros(3), radii, count=count) @ Rotation.random(None, seed).as_matrix()
    spline = CubicSpline(np.arange(count + 1), [*points, points[0]], bc_type="periodic")
    np.testing.assert_allclose(read_curves(points)[0], spline(np.arange(10 * count) / 10), atol=1e-9)


def test_files_arrays_and_lists_mix(tmp_path):
    path = save_markups(tmp_path / "a.mrk.json", markup(RING), markup(RING[:2], "Line"), markup(RING))
    curves = read_curves([path, str(path), RING, RING.tolist(), list(RING), np.array([RING, RING])])
    assert len(curves) == 9 and all(np.array_equal(curve, curves[0]) for curve in curves)
    assert read_curves(None) == read_curves([]) == []


def test_repeated_points_count_once():
    np.testing.assert_allclose(read_curves(RING[[0, 1, 2, 2, 3, 4, 5, 6, 7, 0]]), read_curves(RING))


def test_a_dense_outline_with_straight_sides_is_accepted():
    side, end = np.arange(0, 30, 0.5), np.full(60, 30)
    square = np.column_stack(
        [np.r_[side, end, 30 - side, 0 * end], np.r_[0 * end, side, end, 30 - side], np.zeros(240)]
    )
    assert len(read_curves(square)[0]) == 2400


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (RING[:2], "fewer than three"),
        (RING[[0, 0, 1, 1]], "fewer than three"),
        (RING[[0, 1, 2, 3, 7, 6, 5, 4]], "crosses itself"),
        (RING[[0, 4, 2, 6]], "crosses itself"),
        (np.vstack([RING, RING]), "crosses itself"),
        (np.outer([0, 1, 3], [5, 4, 0]), "encloses no area"),
        (RING + np.outer([1, 0, -1, 0] * 2, [0, 0, 14]), "one plane"),
        (RING * (1, np.nan, 1), "finite points"),
        (RING[:, :2], "finite points"),
        ([[1, 2, 3], [1, 2]], "finite points"),
        (7, "finite points"),
        (ring(np.zeros(3), (9, 9), count=2001), "at most 2000"),
        ([RING] * 101, "at most 100"),
    ],
)
def test_bad_points_are_refused(points, message):
    with pytest.raises(InputError, match=message):
        read_curves(points)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (markup(RING, "Curve"), "open curve"),
        (markup(RING, "Fiducial"), "no closed curve"),
        (markup(RING[:0]), r"Seed curve 1 \(in a.mrk.json\) has fewer than three"),
        (markup(RING, coordinateUnits="um"), "not in millimetres"),
        (markup(RING, coordinateSystem="IJK"), "not a Slicer markups file"),
        (markup(RING[:, :2]), "not a Slicer markups file"),
        ("text", "not a Slicer markups file"),
    ],
)
def test_bad_files_are_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_curves(save_markups(tmp_path / "a.mrk.json", content))


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="Cannot read the seed curve"):
        read_curves(tmp_path / "none.mrk.json")


def test_polygon_distance_agrees_with_independent_references():
    random = np.random.default_rng(0)
    star, points = ring(np.zeros(3), random.uniform(3, 9, (14, 1)), count=14)[:, 1:], random.uniform(-10, 10, (300, 2))
    outline = np.linspace(star, np.roll(star, -1, axis=0), 400).reshape(-1, 2)
    nearest = np.linalg.norm(points[:, None] - outline, axis=2).min(1)
    np.testing.assert_allclose(
        polygon_distance(points, star), np.where(points_in_poly(points, star), -nearest, nearest), atol=0.01
    )
