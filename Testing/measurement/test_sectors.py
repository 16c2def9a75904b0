import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.imaging.geometry import box_around, image_like, to_lps
from ProstateSegmentationLib.io.reading import read_scan
from ProstateSegmentationLib.measurement.sectors import SECTORS, sector_map
from Testing.real_scans import DATA, needs_real_scans
from Testing.shapes import CENTRE_MM, VOXEL_ORDERS, ellipsoid, image_of, lopsided_zones, usual_zones

voxels = sitk.GetArrayFromImage


def centres(sectors):
    """Each sector's LPS centroid, by ITK."""
    shapes = sitk.LabelShapeStatisticsImageFilter()
    shapes.Execute(sectors)
    return {(s.side, s.level, s.region): np.array(shapes.GetCentroid(s.label)) for s in SECTORS}


def assert_anatomical(at):
    for (side, level, region), centre in at.items():
        if side == "left":
            assert centre[0] > at["right", level, region][0]
        if level == "mid":
            assert at[side, "base", region][2] > centre[2] > at[side, "apex", region][2]
        if region == "AS":
            assert centre[1] < at[side, level, "TZa"][1] < at[side, level, "TZp"][1]
            assert at[side, level, "PZa"][1] < at[side, level, "PZpl"][1]
            assert (at[side, level, "PZpl"][0] > at[side, level, "PZpm"][0]) == (side == "left")
        if region == "CZ":
            assert centre[1] > at[side, level, "TZp"][1]


@pytest.mark.skipif(pydicom.__version__ < "3", reason="older pydicom lacks some of the codes")
def test_the_table_is_dicoms_list_of_sectors_in_the_gland():
    from pydicom.sr.codedict import codes

    listed = {(code.value, code.meaning) for code in codes.cid6304.concepts.values() if "prostate" in code.meaning}
    assert {(sector.code, sector.meaning) for sector in SECTORS} == listed
    assert [sector.label for sector in SECTORS] == list(range(1, 39))
    assert all(sector.side in sector.meaning.lower() for sector in SECTORS)


@pytest.mark.parametrize("degrees", [(0, 0, 0), (25, 0, 0), (-17, 6, -9)])
@pytest.mark.parametrize("zoned", [True, False])
def test_all_38_tile_the_gland_in_their_anatomical_places(degrees, zoned):
    zones = usual_zones(degrees=degrees)
    sectors = sector_map(zones != 0, zones if zoned else None)
    assert np.array_equal(voxels(sectors) != 0, voxels(zones) != 0)
    assert_anatomical(centres(sectors))
    for sector in SECTORS:
        mine = voxels(sectors) == sector.label
        left_mm = to_lps(sectors, np.argwhere(mine))[:, 0] - CENTRE_MM[0]
        assert (left_mm * (1 if sector.side == "left" else -1)).min() > -0.1
        if zoned:
            assert set(voxels(zones)[mine]) == {1 if sector.region.startswith("PZ") else 2}


@pytest.mark.parametrize("zoned", [True, False])
def test_every_voxel_order_gives_the_same_sectors(zoned):
    zones = lopsided_zones()[::3, ::3]
    expected = voxels(sector_map(zones != 0, zones if zoned else None))
    for order in VOXEL_ORDERS:
        turned = sitk.DICOMOrient(zones, order)
        sectors = sector_map(turned != 0, turned if zoned else None)
        assert np.array_equal(voxels(sitk.DICOMOrient(sectors, "LPS")), expected)


def test_sectors_follow_a_corrected_gland():
    zones, edited = usual_zones(), ellipsoid((44, 36, 30), shift=(6, 0, -6))
    sectors = sector_map(edited, zones)
    assert np.array_equal(voxels(sectors) != 0, voxels(edited) != 0)
    assert_anatomical(centres(sectors))


def test_the_base_grows_to_reach_a_peripheral_zone_that_ends_early():
    labels = voxels(usual_zones())
    labels[14:] = 2 * (labels[14:] != 0)  # The gland has slices 5 to 18, and its top third begins at 14.
    zones = image_like(labels, usual_zones())
    sectors = voxels(sector_map(zones != 0, zones))
    assert len(np.unique(sectors)) == 39
    assert np.flatnonzero(((sectors > 0) & (sectors <= 14)).any(axis=(1, 2))).tolist() == list(range(13, 19))


def test_a_stray_island_moves_no_border():
    zones, island = usual_zones(), ellipsoid((6, 6, 6), shift=(25, 0, 31))
    plain, stray = (voxels(sector_map(gland, zones)) for gland in (zones != 0, (zones != 0) | island))
    names = np.array([""] + [sector.side + sector.level for sector in SECTORS])
    assert np.array_equal(names[plain][plain != 0], names[stray][plain != 0])
    assert set(names[stray][voxels(island) != 0]) == {"leftbase"}


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 9, 9), (2, 1, 5)])
def test_the_smallest_outlines_are_tiled(shape):
    assert voxels(sector_map(image_of(np.ones(shape, bool)))).all()


@needs_real_scans
@pytest.mark.parametrize("name", ["radboud34", "radboud37"])
def test_sides_and_levels_are_the_patients_by_the_dicom_headers(name):
    scan = read_scan(DATA / "dicom" / name)
    label = sitk.ReadImage(DATA / "radboud" / "labels" / f"{name}.nii.gz")
    zones = sitk.Resample(label, scan.image, interpolator=sitk.sitkNearestNeighbor)
    sectors, points, labels = voxels(sector_map(zones != 0, zones)), [], []
    # Positions come from the headers alone, and a file is matched to its slice by its pixels.
    for path in scan.dicom_files:
        file = pydicom.dcmread(path)
        (plane,) = sectors[[np.array_equal(pixels, file.pixel_array) for pixels in voxels(scan.image)]]
        steps = np.reshape(file.ImageOrientationPatient, (2, 3))[::-1] * np.array(file.PixelSpacing)[:, None]
        points.append(np.array(file.ImagePositionPatient) + np.argwhere(plane) @ steps)
        labels.append(plane[plane != 0])
    points, labels = np.concatenate(points), np.concatenate(labels)
    left = np.isin(labels, [sector.label for sector in SECTORS if sector.side == "left"])
    assert points[left, 0].min() > points[~left, 0].max() - 0.01
    assert_anatomical({(s.side, s.level, s.region): points[labels == s.label].mean(axis=0) for s in SECTORS})


@needs_real_scans
def test_a_lesion_placed_by_the_dicom_headers_keeps_its_side_in_all_48_voxel_orders():
    scan = read_scan(DATA / "dicom/radboud34")
    label = sitk.ReadImage(DATA / "radboud/labels/radboud34.nii.gz")
    zones = sitk.Resample(label, scan.image, interpolator=sitk.sitkNearestNeighbor)
    file = pydicom.dcmread(scan.dicom_files[0])
    # DICOM's x grows to the patient's left, and here along each row.
    assert file.ImageOrientationPatient[0] > 0.99
    assert np.array_equal(file.pixel_array, voxels(scan.image)[0])
    columns = np.flatnonzero(voxels(zones).any(axis=(0, 1)))
    leftmost = image_like((voxels(zones) != 0) * (np.arange(file.Columns) > columns[-12]).astype(np.uint8), zones)
    box = tuple(
        slice(part.start, part.stop, step) for part, step in zip(box_around(zones)[::-1], (3, 3, 1), strict=True)
    )
    for order in VOXEL_ORDERS:
        turned, lesion = (sitk.DICOMOrient(image[box], order) for image in (zones, leftmost))
        labels = np.unique(voxels(sector_map(turned != 0, turned))[voxels(lesion) != 0])
        assert {SECTORS[label - 1].side for label in labels} == {"left"}, order


@pytest.mark.parametrize("has_zones", [True, False])
def test_very_fine_pixels_give_the_sectors_of_usual_ones_and_follow_their_own_zones(has_zones):
    usual = usual_zones()[10:-10, 10:-10]
    fine = sitk.Expand(usual, (3, 3, 1), sitk.sitkNearestNeighbor)
    expected = sitk.Expand(sector_map(usual != 0, usual if has_zones else None), (3, 3, 1), sitk.sitkNearestNeighbor)
    found, expected, zones = map(
        sitk.GetArrayFromImage, (sector_map(fine != 0, fine if has_zones else None), expected, fine)
    )
    assert np.array_equal(found != 0, zones != 0) and (found == expected)[zones != 0].mean() > 0.9
    peripheral = np.isin(found, [sector.label for sector in SECTORS if sector.region.startswith("PZ")])
    assert np.array_equal(peripheral, zones == 1) or not has_zones
