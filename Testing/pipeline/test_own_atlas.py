"""A scan is never segmented with its own atlas."""

from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from Testing.fine_tuning import short_fine_tuning  # noqa: F401
from Testing.phantoms import small_phantom, write_phantoms
from Testing.real_scans import DATA, needs_real_scans

pytestmark = pytest.mark.slow
#: Beside a template, it holds the first small phantom, drawn 3 mm too wide, and is fine-tuned on it.
HOLDING, HELD = Path(__file__).parents[1] / "released" / "library-0.3.0.atlas", "scan-fe4f8083"


def grown(image, volume_ratio):
    centre = image.TransformContinuousIndexToPhysicalPoint([(length - 1) / 2 for length in image.GetSize()])
    scaling = sitk.ScaleTransform(3, [volume_ratio ** (-1 / 3)] * 3)
    scaling.SetCenter(centre)
    return sitk.Resample(image, scaling, useNearestNeighborExtrapolator=True)


def assert_left_out(result, atlas_id, without):
    assert [flag.code for flag in result.warnings] == ["in_library"] and atlas_id in result.warnings[0].message
    assert result.library["left_out"] == [atlas_id] and atlas_id not in result.contributions
    assert sitk.Hash(result.likelihood) == sitk.Hash(without.likelihood)
    assert result.review == "automatic" and result.quality == without.quality


@pytest.mark.parametrize(
    "copy",
    [
        lambda image: image,
        lambda image: sitk.Sqrt(sitk.Abs(image))[5:-2, 3:, 1:] * 3,
        lambda image: sitk.Flip(image, [True, False, False], flipAboutOrigin=True),
        lambda image: grown(image, 1.09),
        lambda image: grown(image, 1.25),
    ],
    ids=["as it was", "rescaled and cropped", "mirrored", "grown by 9%", "grown by 25%"],
)
def test_a_held_scan_is_outlined_as_if_it_had_never_been_added(copy):
    scan, library = copy(small_phantom(1).image), psl.load_library(HOLDING)
    assert_left_out(psl.segment(scan, library=library), HELD, psl.segment(scan, library=library.without([HELD])))


def test_another_patient_is_outlined_with_that_atlas():
    result = psl.segment(small_phantom(2).image, library=HOLDING)
    assert not result.warnings and result.library["left_out"] == [] and result.contributions[HELD] > 0


def test_the_own_atlas_alone_is_refused():
    with pytest.raises(psl.InputError, match="never segmented with its own atlas"):
        psl.segment(small_phantom(1).image, library=HOLDING, atlases=[HELD])


def test_a_built_library_learns_its_models_again_without_the_scan(tmp_path):
    libraries = []
    for name, seeds in (("with", (1, 2)), ("without", (2,))):
        (tmp_path / name).mkdir()
        folders = write_phantoms(tmp_path / name, seeds)
        libraries.append(psl.build_library(*folders, tmp_path / f"{name}.atlas", labels="pz=1,tz=2"))
    result, without = (psl.segment(small_phantom(1).image, library=library) for library in libraries)
    assert_left_out(result, libraries[0].atlases[0].id, without)


@needs_real_scans
def test_a_repeat_of_a_real_series_is_known(tmp_path):
    first, repeat = (psl.segment(DATA / "dicom" / "study", series=series) for series in ("6", "10"))
    psl.new_library(tmp_path / "own.atlas")
    added = psl.add_atlas(tmp_path / "own.atlas", first.scan, sitk.BinaryDilate(first.gland, (2, 2, 0)))
    result = psl.segment(repeat.scan, library=tmp_path / "own.atlas")
    assert_left_out(result, added, repeat)
    assert np.isclose(result.volume_ml, repeat.volume_ml)
