"""Files are read and written where they lie, whatever their paths."""

import os
import shutil
import sys
import tempfile

import numpy as np
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.io.formats import names
from ProstateSegmentationLib.io.reading import read_image
from ProstateSegmentationLib.io.writing import write_image
from Testing.images import assert_same, saved, small_scan, voxels
from Testing.processes import windows_only

SINGLE = [".nii", ".nii.gz", ".nrrd", ".seg.nrrd", ".mha"]
DETACHED = [".nhdr", ".mhd", ".hdr"]
needs_utf8_names = pytest.mark.skipif(
    "WINEPREFIX" in os.environ and "ucrtbase=n" not in os.environ.get("WINEDLLOVERRIDES", ""),
    reason="wine's C runtime does not open UTF-8 names",
)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "Müller 前立腺 50%d").mkdir()
    return tmp_path / "Müller 前立腺 50%d"


@pytest.fixture
def no_temporary_folder(monkeypatch, tmp_path):
    """Then nothing can be left there, at whatever moment the process is killed."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))


@pytest.fixture
def no_short_names(monkeypatch):
    monkeypatch.setattr(names, "_short_name", lambda path: path)


def saved_in(folder, kind, tmp_path):
    (tmp_path / "plain").mkdir()
    saved(small_scan(), tmp_path / "plain" / ("scan" + kind))
    shutil.copytree(tmp_path / "plain", folder, dirs_exist_ok=True)
    return folder / ("scan" + kind)


def assert_round_trip(path):
    write_image(small_scan(), path)
    assert_same(read_image(path), small_scan())
    assert list(path.parent.iterdir()) == [path]


# A NIfTI needs its suffix, which a short name of Windows does not keep.
@pytest.mark.parametrize("kind", [*(pytest.param(kind, marks=needs_utf8_names) for kind in SINGLE[:2]), *SINGLE[2:]])
def test_a_write_and_a_read_copy_nothing(kind, folder, no_temporary_folder):
    assert_round_trip(folder / ("José" + kind))


@pytest.mark.parametrize("kind", DETACHED)
def test_a_header_and_its_data_file_are_read_in_place(kind, folder, tmp_path, no_temporary_folder):
    assert_same(read_image(saved_in(folder, kind, tmp_path)), small_scan())


@pytest.mark.parametrize("name", ["é 前.raw", "LISTE.raw", "50%.raw"])
@pytest.mark.parametrize("kind", [".nhdr", ".mhd"])
def test_a_data_file_may_have_any_name(kind, name, folder, tmp_path):
    path = saved_in(folder, kind, tmp_path)
    path.write_bytes(path.read_bytes().replace(b"scan.raw", name.encode()))
    (folder / "scan.raw").rename(folder / name)
    assert_same(read_image(path), small_scan())


def test_of_a_nifti_that_itk_refuses_only_the_headers_numbers_are_copied(tmp_path, monkeypatch):
    image = small_scan()
    image.SetMetaData("ITK_FileNotes", "Doe^John")
    path = saved(image, tmp_path / "scan.nii").rename(tmp_path / "scan.Nii.gz")
    assert b"Doe" in path.read_bytes()
    given, set_name = [], sitk.ImageFileReader.SetFileName

    def watched(reader, name):
        given.append(np.fromfile(name, np.uint8).tobytes())
        set_name(reader, name)

    monkeypatch.setattr(sitk.ImageFileReader, "SetFileName", watched)
    assert_same(read_image(path), image)
    (header,) = given
    assert len(header) == 348 and b"Doe" not in header


@pytest.mark.parametrize("kind", SINGLE)
def test_the_longest_path_of_windows_works(kind, tmp_path):
    deep = tmp_path / ("é" * 60) / ("f" * (185 - len(str(tmp_path))))
    deep.mkdir(parents=True)
    assert_round_trip(deep / ("g" * (11 - len(kind)) + kind))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
@pytest.mark.parametrize("kind", SINGLE + DETACHED)
def test_a_name_in_a_legacy_encoding_works_without_a_copy(kind, tmp_path, monkeypatch):
    legacy = tmp_path / os.fsdecode(b"M\xfcller")
    path = saved_in(legacy, kind, tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(legacy))
    monkeypatch.setattr(shutil, "copyfile", lambda *_: pytest.fail("the file was copied"))
    assert_same(read_image(path), small_scan())
    if kind in SINGLE:
        assert_round_trip(path)


@windows_only
@needs_utf8_names
@pytest.mark.parametrize("kind", SINGLE[:-1])
def test_on_a_drive_without_short_names_nifti_and_nrrd_need_no_copy(kind, folder, no_short_names, no_temporary_folder):
    assert_round_trip(folder / ("José" + kind))


@windows_only
def test_with_no_short_names_at_all_a_metaimage_and_a_picture_still_work(folder, no_short_names, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    assert_round_trip(folder / "José.mha")
    flat = small_scan(dtype="u1")[:, :, 0]
    write_image(flat, folder / "José.png")
    np.testing.assert_array_equal(voxels(read_image(folder / "José.png")), voxels(flat))
