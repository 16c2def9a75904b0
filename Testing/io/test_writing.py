import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.reading import read_image
from ProstateSegmentationLib.io.writing import check_image_path, write_image
from Testing.images import OBLIQUE, assert_same, assert_same_grid, small_scan, voxels
from Testing.processes import not_on_windows

KINDS = [".nii", ".nii.gz", ".nrrd", ".mha"]


@pytest.mark.parametrize("kind", KINDS)
def test_itk_finds_the_image_in_place_and_no_patient_data(kind, tmp_path, capfd):
    image = small_scan()
    for key in ("0010|0010", "descrip", "ITK_FileNotes"):
        image.SetMetaData(key, "Doe^John")
    folder = tmp_path / "Ergebnisse für 前立腺"
    folder.mkdir()
    write_image(image, folder / ("é" + kind.upper()))
    (path,) = folder.iterdir()
    read = sitk.ReadImage(str(shutil.copy(path, tmp_path / ("plain" + kind))))
    assert_same(read, image)
    assert not any("Doe" in read.GetMetaData(key) for key in read.GetMetaDataKeys())
    assert image.GetMetaData("descrip") == "Doe^John"
    assert capfd.readouterr() == ("", "")


@not_on_windows("Windows has no file modes")
@pytest.mark.parametrize("kind", KINDS)
def test_a_private_image_stays_private(kind, tmp_path):
    path = tmp_path / ("gland" + kind)
    path.touch(0o600)
    write_image(small_scan(), path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_slightly_skewed_cosines_make_a_nifti_that_itk_reads_in_silence(tmp_path, capfd):
    image = small_scan(direction=np.add(OBLIQUE, [0, 0.004, 0, 0, 0, 0, 0, 0, 0]))
    write_image(image, tmp_path / "gland.nii.gz")
    assert_same_grid(sitk.ReadImage(str(tmp_path / "gland.nii.gz")), image, 0.004)
    assert capfd.readouterr() == ("", "")


def test_segment_fields_are_kept(tmp_path):
    image = small_scan(dtype="u1")
    image.SetMetaData("Segment0_Name", "Prostate")
    write_image(image, tmp_path / "gland.seg.nrrd")
    assert sitk.ReadImage(str(tmp_path / "gland.seg.nrrd")).GetMetaData("Segment0_Name") == "Prostate"


@pytest.mark.parametrize("lost_bytes", [1, 50, 10**9])
@pytest.mark.parametrize("kind", KINDS)
def test_a_write_that_itk_leaves_short_keeps_the_earlier_file(kind, lost_bytes, tmp_path, monkeypatch):
    path, write = tmp_path / ("gland" + kind), sitk.WriteImage
    write_image(small_scan(), path)

    def write_to_full_disk(image, name, **options):
        write(image, name, **options)
        os.truncate(name, max(Path(name).stat().st_size - lost_bytes, 0))

    monkeypatch.setattr(sitk, "WriteImage", write_to_full_disk)
    with pytest.raises(InputError, match="free some space"):
        write_image(small_scan(1), path)
    assert list(tmp_path.iterdir()) == [path]
    assert_same(read_image(path), small_scan())


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.txt", "end the name"),
        ("a.mhd", "end the name"),
        ("a.png", "end the name"),
        ("b/a.nii", "not exist"),
        ("d.nii", "folder"),
    ],
)
def test_a_path_that_cannot_work_is_refused_beforehand(name, cause, tmp_path):
    (tmp_path / "d.nii").mkdir()
    with pytest.raises(InputError, match=cause):
        check_image_path(tmp_path / name)


@pytest.mark.parametrize("kind", [".png", ".tif"])
def test_a_2d_image_of_whole_numbers_may_be_a_picture(kind, tmp_path):
    flat = small_scan(dtype="u1")[:, :, 0]
    write_image(flat, tmp_path / ("a" + kind))
    np.testing.assert_array_equal(voxels(read_image(tmp_path / ("a" + kind))), voxels(flat))
    with pytest.raises(InputError, match="float32"):
        write_image(sitk.Cast(flat, sitk.sitkFloat32), tmp_path / ("b" + kind))
