import io
import shutil
import zipfile

import numpy as np
import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.network.appearance import AppearanceModel
from Testing.phantoms import small_phantom, write_phantoms

pytestmark = pytest.mark.slow


def test_a_built_library_segments_a_scan_that_it_never_saw_with_zones(built, phantom):
    result = psl.segment(phantom.image, library=built)
    assert psl.evaluate(result.gland, phantom.gland)["dice"] > 0.9
    assert psl.evaluate(result.zones == 2, phantom.zones == 2)["dice"] > 0.8
    assert set(result.contributions) == {atlas.id for atlas in psl.load_library(built).atlases}
    assert "appearance" not in psl.load_library(built).models


def test_a_library_stores_sources_at_their_own_resolution_and_no_identifier(built):
    with zipfile.ZipFile(built) as archive:
        for name in archive.namelist():
            data = archive.read(name)
            if name.endswith(".npz"):
                data = b"".join(key.encode() + array.tobytes() for key, array in np.load(io.BytesIO(data)).items())
            assert not any(secret in name.encode() + data for secret in (b"MRN4711", b"Doe^John"))
    image, labels, grid = psl.load_library(built).atlases[0].unpack()
    np.testing.assert_allclose(grid.spacing_mm, (3.5, 1.4, 1.4))
    assert labels[..., 0].sum() == sitk.GetArrayFromImage(small_phantom(1).gland).sum()
    assert image.shape == labels.shape[:3]


def test_templates_take_the_place_of_the_scans(folders, tmp_path, phantom):
    library = psl.build_library(*folders, tmp_path / "t.atlas", labels="pz=1,tz=2", templates=2)
    assert [atlas.is_template for atlas in library.atlases] == [True, True]
    assert psl.evaluate(psl.segment(phantom.image, library=library).gland, phantom.gland)["dice"] > 0.88


def test_a_committee_is_trained_and_stored(tmp_path):
    pytest.importorskip("torch", reason="training needs PyTorch, which is optional")
    folders = write_phantoms(tmp_path, (1, 2, 3))
    library = psl.build_library(*folders, tmp_path / "c.atlas", labels="pz=1,tz=2", training_steps=1, committee=True)
    image = np.random.default_rng(0).random((4, 16, 16))
    views = AppearanceModel(library.models["appearance"], library.architecture).views(image)
    assert views.shape == (4, 4, 16, 16, 2)
    assert not np.array_equal(views[0], views[2])


def test_the_same_scan_twice_is_refused_by_both_names(tmp_path):
    images, labels = write_phantoms(tmp_path, [1])
    sitk.WriteImage(sitk.Cast(small_phantom(1).image, sitk.sitkFloat32) * 2 - 7, images / "twin.nii.gz")
    shutil.copy(labels / "MRN47111.nrrd", labels / "twin.nrrd")
    with pytest.raises(
        psl.InputError, match=r"twin.nii.gz is the same scan as .*MRN47111|MRN47111.* is the same scan as .*twin"
    ):
        psl.build_library(images, labels, tmp_path / "x.atlas", labels="pz=1,tz=2")
    assert not (tmp_path / "x.atlas").exists()


@pytest.mark.parametrize(
    ("output", "options", "cause"),
    [("x.nii.gz", {}, r"\.atlas"), ("no/x.atlas", {}, "does not exist"), ("x.atlas", {"templates": 5}, "4 scans")],
)
def test_an_impossible_build_is_refused(folders, tmp_path, output, options, cause):
    with pytest.raises(psl.InputError, match=cause):
        psl.build_library(*folders, tmp_path / output, labels="pz=1,tz=2", **options)
    assert not list(tmp_path.iterdir())


def test_validation_names_a_wrong_label_and_no_other(copy):
    case = small_phantom(5)
    wrong = psl.add_atlas(copy, case.image, sitk.BinaryDilate(case.gland, (7, 7, 2)))
    checks = psl.validate_library(copy)
    assert [check.id for check in checks if check.suspect] == [wrong]
    assert min(check.dice for check in checks if check.id != wrong) > 0.8
