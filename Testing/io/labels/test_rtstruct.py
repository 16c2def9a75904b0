import shutil
import subprocess

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom.data import get_testdata_file
from scipy.spatial import ConvexHull, Delaunay

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.imaging.contours import keyhole_outlines, outlines
from ProstateSegmentationLib.imaging.geometry import to_lps, volume_ml
from ProstateSegmentationLib.io.labels import read_labels, read_lesion_label, read_mask
from ProstateSegmentationLib.io.labels.rtstruct import Contours
from ProstateSegmentationLib.io.reading import read_scan
from ProstateSegmentationLib.measurement.metrics import dice
from Testing.dicom_series import write_series
from Testing.images import assert_same, saved, voxels
from Testing.label_files import circle, regions_beside, sphere, write_rtstruct
from Testing.shapes import CENTRE_MM, ellipsoid, image_of, lopsided_zones, scan_of, turn

AXES = turn(17, -6, 4)
BALL = ellipsoid((40, 40, 40), spacing=(1, 1, 2))


def traced(mask, tracer):
    planes = enumerate(voxels(mask))
    return [to_lps(mask, np.insert(loop, 0, z, axis=1)) for z, plane in planes for loop in tracer(plane)]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.sampled_from([(outlines, False), (outlines, True), (keyhole_outlines, False)]))
def test_nested_xor_and_keyhole_outlines_give_back_any_mask(seed, style):
    mask = image_of(np.random.default_rng(seed).random((3, 12, 13)) < 0.65)
    loops = [loop.round(4) for loop in traced(mask, style[0])]
    np.testing.assert_array_equal(Contours("A", loops, style[1]).draw(mask), voxels(mask))


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(0, 1000))
def test_a_polygon_holds_the_voxels_that_its_triangles_do(seed):
    points = np.random.default_rng(seed).uniform(0, 40, (9, 2))
    grid = image_of(np.zeros((1, 40, 40), bool))
    loop = to_lps(grid, np.insert(points[ConvexHull(points).vertices], 0, 0, axis=1))
    expected = Delaunay(points).find_simplex(np.argwhere(np.ones((40, 40)))) >= 0
    assert np.count_nonzero(Contours("A", [loop], False).draw(grid).ravel() != expected) <= 1


def test_overlaps_and_repeats_unite_unless_the_contours_are_xor(tmp_path):
    centre = to_lps(BALL, np.array([18, 36, 36]))
    left, right = (circle(centre + shift * AXES[:, 0], 12, AXES) for shift in (-6, 6))

    def drawn(loops, kind="CLOSED_PLANAR"):
        return voxels(read_mask(write_rtstruct(tmp_path / "a", {"A": loops}, kind), BALL))

    np.testing.assert_array_equal(drawn([left, right, left]), drawn([left]) | drawn([right]))
    np.testing.assert_array_equal(drawn([left, right], "CLOSEDPLANAR_XOR"), drawn([left]) ^ drawn([right]))
    assert drawn([left]).sum() == pytest.approx(np.pi * 144, rel=0.03)


@pytest.mark.parametrize(
    ("degrees", "step_mm"), [((17, -6, 4), 3), ((0, 0, 0), 2.5), ((90, 0, 0), 1), ((40, 50, 0), 3)]
)
def test_contours_in_other_planes_than_the_scans_fill_their_ball(degrees, step_mm, tmp_path):
    path = write_rtstruct(tmp_path / "a", {"Prostate": sphere(CENTRE_MM, 20, step_mm, turn(*degrees))})
    gland = read_labels(path, BALL)[0]
    assert volume_ml(gland) == pytest.approx(4 / 3 * np.pi * 8, rel=0.02)
    assert dice(voxels(gland), voxels(BALL)) > 0.96


def test_a_planning_set_gives_its_prostate_and_passes_over_points_lines_and_margins(tmp_path):
    gland = traced(BALL, outlines)
    regions = {
        "BODY": sphere(CENTRE_MM, 150, 20, AXES),
        "Prostate+5": sphere(CENTRE_MM, 25, 2, AXES),
        "Prostate": [*gland, [CENTRE_MM + 30], [CENTRE_MM, CENTRE_MM + 30]],
        "PTV_7800": sphere(CENTRE_MM, 27, 2, AXES),
        "Isocenter": [[CENTRE_MM]],
        "Femur_Head_L": sphere(CENTRE_MM + 200, 20, 2, AXES),
    }
    path = write_rtstruct(tmp_path / "a", regions)
    assert_same(read_labels(path, BALL)[0], BALL)
    assert [one.structure.name for one in regions_beside(path, BALL)] == ["BODY", "Prostate+5", "PTV_7800"]
    with pytest.raises(InputError, match="holds no lesion"):
        read_lesion_label(path, BALL)


def test_a_set_without_a_preamble_or_with_decimal_commas_is_read(tmp_path):
    path = write_rtstruct(tmp_path / "a", {"Prostate": traced(BALL, outlines)})
    data = path.read_bytes()
    body = data[144 + int.from_bytes(data[140:144], "little") :]
    start = body.index(b"CLOSED_PLANAR")
    path.write_bytes(body[:start] + body[start:].replace(b".00", b",00").replace(b".12", b",12"))
    assert_same(read_labels(path, BALL)[0], BALL)


@pytest.mark.parametrize(
    ("regions", "cause"),
    [
        ({"Prostate": [[CENTRE_MM]]}, "points or open lines alone"),
        ({"Prostate": sphere(CENTRE_MM + 200, 20, 2)}, "does not lie on its image"),
        ({"Prostate": [*sphere(CENTRE_MM, 20, 2), circle(CENTRE_MM, 20, turn(90, 0, 0))]}, "not in parallel planes"),
        ({"Prostate_1": sphere(CENTRE_MM, 20, 2), "Prostate_2": sphere(CENTRE_MM, 18, 2)}, "leave open"),
    ],
)
def test_contours_that_give_no_certain_gland_are_refused(regions, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read_labels(write_rtstruct(tmp_path / "a", regions), BALL)


def test_a_truncated_set_is_refused(tmp_path):
    path = write_rtstruct(tmp_path / "a", {"Prostate": sphere(CENTRE_MM, 20, 2)})
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(InputError, match="truncated"):
        read_labels(path, BALL)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("plastimatch"), reason="plastimatch is not installed")
def test_what_plastimatch_writes_is_read(tmp_path):
    zones = lopsided_zones()
    write_series(scan_of(zones), tmp_path / "t2")
    (tmp_path / "masks").mkdir()
    for name, value in (("PZ", 1), ("TZ", 2)):
        saved(sitk.Cast(zones == value, sitk.sitkUInt8), tmp_path / "masks" / f"{name}.nrrd")
    words = "plastimatch convert --input-prefix masks --referenced-ct t2 --output-dicom out"
    subprocess.run(words.split(), cwd=tmp_path, check=True, capture_output=True)
    assert (voxels(read_labels(tmp_path / "out", read_scan(tmp_path / "t2"))[0]) == voxels(zones)).all()


def test_the_public_structure_set_that_comes_with_pydicom_is_read():
    """Its outline is three rectangles of 400 by 300 mm, 10 mm apart, beside two isocentres."""
    grid = sitk.Image([100, 80, 30], sitk.sitkUInt8)
    grid.SetSpacing((5, 5, 5))
    grid.SetOrigin((-247.5, -197.5, -252.5))
    assert volume_ml(read_mask(get_testdata_file("rtstruct.dcm", download=False), grid)) == pytest.approx(3600)
