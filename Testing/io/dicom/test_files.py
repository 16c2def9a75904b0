import shutil
import tempfile
import zipfile

import numpy as np
import pytest
from pydicom.fileset import FileSet

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.dicom import files as limits
from ProstateSegmentationLib.io.dicom.files import on_disk
from ProstateSegmentationLib.io.dicom.series import series_in
from ProstateSegmentationLib.io.reading import read_scan
from Testing.dicom_series import write_series, zipped
from Testing.images import assert_same, small_scan


@pytest.fixture
def study(tmp_path):
    write_series(small_scan(), tmp_path / "study" / "前立腺 T2", SeriesNumber=3)
    write_series(small_scan(1)[:, :, :3], tmp_path / "study" / "t1", SeriesNumber=4, EchoTime=9)
    (tmp_path / "study" / "README").write_text("text")
    return tmp_path / "study"


def in_a_zip(path):
    """Move a file into a zip of its own."""
    folder = path.with_name("packed")
    folder.mkdir()
    path.rename(folder / path.name)
    return zipped(folder, path.with_name(f"around {path.name}"))


def test_a_zip_or_its_folder_is_read_without_a_temporary_file(study, tmp_path, monkeypatch):
    archive = zipped(study, tmp_path / "Study.ZIP")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    listed = sorted(path for series in series_in(archive) for path in series.paths)
    for source in (archive, str(tmp_path), [archive], listed):
        scan = read_scan(source)
        assert_same(scan.image, small_scan())
        assert {on_disk(path) for path in scan.dicom_files} == {archive}
        assert [series.number for series in scan.dicom.siblings] == [4]
    assert list(tmp_path.iterdir()) == [archive]
    with pytest.raises(InputError, match="no file"):
        read_scan([*listed, archive / "gone"])


def test_a_zip_for_each_series_and_a_zip_in_a_zip_are_read_but_no_deeper_one(study, tmp_path):
    for folder in [path for path in study.iterdir() if path.is_dir()]:
        zipped(folder, folder.with_suffix(".zip"))
    assert_same(read_scan(study).image, small_scan())
    outer = zipped(study, tmp_path / "outer.zip")
    assert_same(read_scan(outer).image, small_scan())
    with pytest.raises(InputError, match="limit of 2 nested zips"):
        read_scan(in_a_zip(outer))


def test_zips_beside_a_loose_study_are_left_alone(study):
    (study / "viewer.zip").write_bytes(b"junk")
    assert_same(read_scan(study).image, small_scan())


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("name", ["T2\\IM{}", "../../IM{}", "/IM{}", "./a.zip/IM{}", "IM"])
def test_untidy_names_in_a_zip_lose_no_slice(name, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for number, path in enumerate(write_series(small_scan(), tmp_path / "loose")):
            archive.writestr(name.format(number), path.read_bytes())
            archive.writestr(f"__MACOSX/._{number}.dcm", b"resource fork")
    scan = read_scan(tmp_path / "a.zip")
    assert_same(scan.image, small_scan())
    assert len(scan.notes) == 1


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_FILES", 5), ("MAX_UNZIPPED_BYTES", 9000), ("MAX_MEMBER_BYTES", 900)]
)
def test_a_zip_past_a_limit_is_refused_before_anything_is_unpacked(limit, value, study, tmp_path, monkeypatch):
    archive = zipped(study, tmp_path / "study.zip")
    monkeypatch.setattr(limits, limit, value)
    monkeypatch.delattr(zipfile.ZipFile, "open")
    with pytest.raises(InputError, match="more than"):
        read_scan(archive)


def test_the_zips_in_a_zip_count_towards_its_limit(study, tmp_path, monkeypatch):
    archive = in_a_zip(zipped(study, tmp_path / "study.zip"))
    monkeypatch.setattr(limits, "MAX_UNZIPPED_BYTES", archive.stat().st_size * 2)
    with pytest.raises(InputError, match="unpacks to more than"):
        read_scan(archive)


@pytest.mark.parametrize(("offset", "value", "cause"), [(8, 1, "password"), (10, 9, "another method")])
def test_a_zip_that_cannot_be_unpacked_says_why(offset, value, cause, study, tmp_path):
    archive = zipped(study, tmp_path / "study.zip")
    content = bytearray(archive.read_bytes())
    content[content.rindex(b"PK\1\2") + offset] |= value
    archive.write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_scan(archive)


def test_a_damaged_zip_gives_the_true_scan_or_a_refusal(tmp_path):
    write_series(small_scan()[:, :, :3], tmp_path / "series")
    archive = zipped(tmp_path / "series", tmp_path / "a.zip")
    content, refusals = np.fromfile(archive, np.uint8), 0
    content[:-40].tofile(archive)
    with pytest.raises(InputError, match="truncated or damaged"):
        read_scan(archive)
    for place in np.random.default_rng(0).integers(0, len(content), 40):
        damaged = content.copy()
        damaged[place] ^= 0x55
        damaged.tofile(archive)
        try:
            assert_same(read_scan(archive).image, small_scan()[:, :, :3])
        except InputError:
            refusals += 1
    assert refusals > 20


def test_a_dicomdir_stands_for_the_files_that_it_lists(study, tmp_path):
    disc, index = tmp_path / "disc", FileSet()
    for path in study.rglob("*.dcm"):
        index.add(path)
    index.write(disc)
    write_series(small_scan(2), disc / "other", PatientID="OTHER")
    scan = read_scan(disc / "DICOMDIR")
    assert_same(scan.image, small_scan())
    assert [series.number for series in scan.dicom.siblings] == [4]
    shutil.rmtree(disc / "other")
    for path in sorted(disc.rglob("*"), reverse=True):
        path.rename(path.with_name(path.name.lower()))
    for source in (disc / "dicomdir", disc):
        assert_same(read_scan(source).image, small_scan())
    with pytest.raises(InputError, match="only an index"):
        read_scan(shutil.copy(disc / "dicomdir", tmp_path))
    (tmp_path / "dicomdir").write_bytes(b"junk")
    with pytest.raises(InputError, match="damaged"):
        read_scan(tmp_path / "dicomdir")
