import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import uid
from pydicom.dataset import Dataset

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.reading import read_scan
from Testing.dicom_series import rewrite, write_series
from Testing.images import assert_same, small_scan, voxels


@pytest.mark.parametrize("undefined_length", [False, True])
@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian]
)
def test_other_encodings_and_nested_lookalikes_change_nothing(syntax, undefined_length, tmp_path):
    icon = Dataset()
    icon.Rows, icon.Columns, icon.SeriesInstanceUID = 2, 2, "1.2.3"
    icon.add_new("PixelData", "OW", bytes(8))
    icon.is_undefined_length_sequence_item = undefined_length

    def change(dataset):
        dataset.IconImageSequence = [icon]
        dataset["IconImageSequence"].is_undefined_length = undefined_length
        dataset.PixelData = dataset.pixel_array.astype("<u2" if syntax.is_little_endian else ">u2").tobytes()
        dataset.file_meta.TransferSyntaxUID = syntax

    rewrite(write_series(small_scan(), tmp_path), change)
    assert_same(read_scan(tmp_path).image, small_scan())


def without_preamble(content):
    return content[144 + int.from_bytes(content[140:144], "little") :]


def test_old_files_without_preamble_or_meta_information_are_read(tmp_path):
    files = write_series(small_scan(), tmp_path)
    rewrite(files, lambda dataset: setattr(dataset.file_meta, "TransferSyntaxUID", uid.ImplicitVRLittleEndian))
    for path in files:
        path.write_bytes(without_preamble(path.read_bytes()))
        path.rename(path.with_suffix(""))
    assert_same(read_scan(tmp_path).image, small_scan())


def test_decimal_commas_in_a_header_are_numbers(tmp_path):
    for path in write_series(small_scan(), tmp_path):
        path.write_bytes(path.read_bytes().replace(b"2\\1.5", b"2\\1,5"))
    assert_same(read_scan(tmp_path).image, small_scan())


@pytest.mark.parametrize("which", [0, 2, -1])
def test_a_slice_cut_anywhere_never_goes_unnoticed(which, tmp_path, capfd):
    path = write_series(small_scan()[:, :, :5], tmp_path)[which]
    content = path.read_bytes()
    for length in [*range(0, len(content), 73), len(content) - 1]:
        path.write_bytes(content[:length])
        if length < 200 and which != 2:
            assert f"{path.name} is not readable" in read_scan(tmp_path).notes[1]
        else:
            with pytest.raises(InputError, match=f"{path.name} is truncated|missing slices"):
                read_scan(tmp_path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_scrambled_header_gives_a_valid_scan_or_a_refusal(tmp_path):
    path = write_series(small_scan()[:, :, :4], tmp_path)[2]
    content, random, refusals = np.fromfile(path, np.uint8), np.random.default_rng(0), 0
    for _ in range(60):
        scrambled = content.copy()
        scrambled[random.integers(132, len(content) - 16 * 14 * 2, 2)] = random.choice(list(b"\0\1\xff09e\\-"), 2)
        scrambled.tofile(path)
        try:
            image = read_scan(tmp_path).image
        except InputError:
            refusals += 1
        else:
            assert image.GetPixelID() == sitk.sitkFloat32
            np.testing.assert_array_equal(voxels(image)[0], voxels(small_scan())[0])
    assert 0 < refusals < 60


@pytest.mark.parametrize("preamble", [True, False])
@pytest.mark.parametrize(
    ("modality", "sop_class", "named"),
    [
        ("RTSTRUCT", uid.RTStructureSetStorage, "structure set"),
        ("SEG", uid.SegmentationStorage, "segmentation"),
        ("SR", uid.ComprehensiveSRStorage, "structured report"),
        ("MR", uid.MRSpectroscopyStorage, "without an image"),
    ],
)
def test_other_objects_are_named_for_what_they_are(modality, sop_class, named, preamble, tmp_path):
    def change(dataset):
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
        if modality != "SEG":
            del dataset.PixelData

    (path,) = write_series(small_scan()[:, :, :1], tmp_path, Modality=modality, SOPClassUID=sop_class)
    rewrite([path], change)
    if not preamble:
        path.write_bytes(without_preamble(path.read_bytes()))
    for source in (path, tmp_path):
        with pytest.raises(InputError, match=named):
            read_scan(source)


def test_a_header_that_memory_cannot_hold_is_not_taken_for_damage(tmp_path, monkeypatch):
    def fail(*_, **__):
        raise MemoryError

    write_series(small_scan(), tmp_path)
    monkeypatch.setattr("pydicom.filereader.dcmread", fail)
    with pytest.raises(MemoryError, match="lack of memory"):
        read_scan(tmp_path)
