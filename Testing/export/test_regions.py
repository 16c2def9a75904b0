"""Lesions and other regions in every output."""

import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.export.outputs import Outputs
from ProstateSegmentationLib.imaging.geometry import image_like, volume_ml
from ProstateSegmentationLib.io.labels import read_labels
from ProstateSegmentationLib.io.reading import read_image, read_scan
from ProstateSegmentationLib.result.approval import approve
from Testing.dicom_series import write_series
from Testing.export.test_outputs import in_slicer
from Testing.images import assert_same
from Testing.label_files import regions_beside
from Testing.shapes import ellipsoid, region_of, result_of, scan_of, usual_zones

REGIONS = (
    region_of("Lesion 1", ellipsoid((10, 6, 8), shift=(15, 7, 1.5)), 4),
    region_of("Lesion 1 margin", ellipsoid((18, 14, 16), shift=(15, 7, 1.5))),
    region_of("../Ж:*", ellipsoid((3, 3, 3), shift=(-9, -5, 10.5))),
    region_of("lesion/1", ellipsoid((6, 6, 6), shift=(-30, 0, 1.5))),
)
OWN_FILES = ["Lesion_1", "Lesion_1_margin", "Ж", "lesion_1-2"]


@pytest.fixture(scope="module")
def result():
    return replace(result_of(usual_zones()), regions=REGIONS)


@pytest.mark.parametrize("kind", ["gland", "zones"])
def test_slicer_loads_every_region_from_a_segmentation(result, tmp_path, kind):
    Outputs(**{kind: tmp_path / "a.seg.nrrd"}).write(result)
    assert [path.name for path in tmp_path.iterdir()] == ["a.seg.nrrd"]
    node, _scene = in_slicer("vtkMRMLSegmentationNode", tmp_path / "a.seg.nrrd")
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkCommonCore import reference

    first = {"Prostate": result.gland} if kind == "gland" else {}
    first |= {"Peripheral zone": result.zones == 1, "Transition zone": result.zones == 2}
    expected = first | {region.structure.name: region.mask for region in REGIONS}
    segments = [node.GetSegmentation().GetNthSegment(n) for n in range(node.GetSegmentation().GetNumberOfSegments())]
    assert [segment.GetName() for segment in segments] == list(expected)
    for segment in segments:
        labels = segment.GetRepresentation("Binary labelmap")
        voxels = vtk_to_numpy(labels.GetPointData().GetScalars()).reshape(labels.GetDimensions()[::-1])
        index = np.argwhere(voxels == segment.GetLabelValue()) + labels.GetExtent()[4::-2]
        assert np.array_equal(index, np.argwhere(sitk.GetArrayFromImage(expected[segment.GetName()])))
    category, entry = reference(""), reference("")
    segments[len(first)].GetTag("PI-RADS", category)
    segments[len(first)].GetTag("TerminologyEntry", entry)
    assert str(category) == "4" and "~SCT^52988006^" in str(entry)


def test_a_segmentation_is_read_back_whole_and_is_scalar_if_it_has_one_layer(result, tmp_path):
    regions = (replace(REGIONS[0], comment="PI-RADS 3 last year | 左:\n100%"), *REGIONS[1:])
    Outputs(tmp_path / "a.seg.nrrd").write(replace(result, regions=regions))
    for region, found in zip(regions, regions_beside(tmp_path / "a.seg.nrrd", result.scan), strict=True):
        assert (found.structure.name, found.structure.code) == (region.structure.name, region.structure.code)
        assert (found.category, found.comment) == (region.category, region.comment)
        assert_same(found.mask, region.mask)
    Outputs(tmp_path / "g.seg.nrrd", tmp_path / "z.seg.nrrd").write(replace(result, regions=()))
    assert_same(sitk.VectorIndexSelectionCast(sitk.ReadImage(tmp_path / "g.seg.nrrd"), 0), result.gland)
    assert_same(read_labels(tmp_path / "g.seg.nrrd", result.scan)[0], result.zones)
    assert_same(sitk.ReadImage(tmp_path / "z.seg.nrrd"), result.zones)


def test_a_segmentation_is_refused_on_another_scan_of_its_grid(tmp_path):
    zones, random = usual_zones(), np.random.default_rng(0)
    own, other = (image_like(random.normal(500, 50, zones.GetSize()[::-1]), zones) for _ in range(2))
    result = result_of(zones, own)
    Outputs(tmp_path / "a.seg.nrrd").write(result)
    assert_same(read_labels(tmp_path / "a.seg.nrrd", result.scan)[0], result.zones)
    with pytest.raises(InputError, match="another scan"):
        read_labels(tmp_path / "a.seg.nrrd", read_scan(other))
    assert not result.gland.GetMetaDataKeys()


def test_each_region_gets_its_own_mask_and_surface_under_a_safe_name(result, tmp_path):
    outputs = Outputs(tmp_path / "g.nii.gz", tmp_path / "z.nii.gz", surface=tmp_path / "s.stl")
    outputs.write(result)
    assert sorted(tmp_path.iterdir()) == sorted(outputs.paths(REGIONS)) and len(outputs.paths(REGIONS)) == 11
    assert_same(sitk.ReadImage(tmp_path / "g.nii.gz"), result.gland)
    for name, region in zip(OWN_FILES, REGIONS, strict=True):
        assert_same(read_image(tmp_path / f"g-{name}.nii.gz"), region.mask)
        facets = np.frombuffer((tmp_path / f"s-{name}.stl").read_bytes()[84:], "(4,3)<f4,<u2")["f0"]
        assert np.linalg.det(facets[:, 1:].astype(float)).sum() / 6000 == pytest.approx(
            volume_ml(region.mask), rel=0.01
        )


def test_a_regions_own_file_replaces_no_input_and_no_other_output(result, tmp_path):
    (given := tmp_path / "g-Lesion_1.nii").write_bytes(b"mine")
    with pytest.raises(InputError, match="one of the inputs"):
        Outputs(tmp_path / "g.nii").write(result, [given])
    with pytest.raises(InputError, match="Two outputs"):
        Outputs(tmp_path / "g.nii", given).write(result)
    assert list(tmp_path.iterdir()) == [given] and given.read_bytes() == b"mine"


def test_an_empty_lesion_is_named_and_costs_nothing_else(result, tmp_path):
    approved = approve(replace(result, regions=(region_of("Lesion 9", result.gland * 0), REGIONS[0])))
    outputs = Outputs(tmp_path / "g.seg.nrrd", surface=tmp_path / "s.stl", reports=[tmp_path / "r.json"])
    (warning,) = outputs.write(approved).warnings
    facts = json.loads((tmp_path / "r.json").read_bytes())
    assert "'Lesion 9' is empty" in warning.message == facts["warnings"][0]["message"]
    assert facts["review"] == "approved" and [lesion["name"] for lesion in facts["lesions"]] == ["Lesion 1"]


def test_a_name_that_dicom_cannot_hold_is_refused_before_anything_is_written(tmp_path):
    write_series(scan_of(usual_zones()), tmp_path / "series")
    result = replace(result_of(usual_zones(), tmp_path / "series"), regions=(region_of("a\\b", REGIONS[0].mask),))
    with pytest.raises(InputError, match="backslash"):
        Outputs(tmp_path / "g.nii", rtstruct=tmp_path / "r.dcm").write(result)
    assert [path.name for path in tmp_path.iterdir()] == ["series"]


def test_sectors_are_written_as_labels_or_as_named_segments(result, tmp_path):
    sectors = Outputs(sectors=tmp_path / "s.seg.nrrd").write(result).sectors
    written = sitk.ReadImage(tmp_path / "s.seg.nrrd")
    assert_same(written, sectors)
    assert [written.GetMetaData(f"Segment37_{key}") for key in ("Name", "LabelValue")] == ["left apex AS", "38"]


@pytest.mark.parametrize("kind", ["gland", "zones"])
@pytest.mark.parametrize("name", ["Prostate_1", "Prostate", "Central zone"])
def test_a_further_structure_comes_back_as_one_whatever_its_name(result, tmp_path, kind, name):
    grown = region_of(name, sitk.BinaryDilate(result.gland, (3, 3, 1)))
    Outputs(**{kind: tmp_path / "a.seg.nrrd"}).write(replace(result, regions=(grown,)))
    labels, _ = read_labels(tmp_path / "a.seg.nrrd", result.scan)
    assert_same(labels, result.zones)
    assert [found.structure.name for found in regions_beside(tmp_path / "a.seg.nrrd", result.scan)] == [name]


def test_writing_a_segmentation_leaves_the_results_mask_its_metadata(tmp_path):
    result = result_of(usual_zones())
    result.zones.SetMetaData("descrip", "Doe^John")
    Outputs(zones=tmp_path / "a.seg.nrrd").write(result)
    assert result.zones.GetMetaData("descrip") == "Doe^John"
    assert b"Doe" not in (tmp_path / "a.seg.nrrd").read_bytes()
