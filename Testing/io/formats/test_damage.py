import gzip
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.reading import read_image, read_scan
from Testing.images import assert_same, saved, small_scan, voxels

VOLUMES = [(".nii", False), (".nii.gz", True), *((kind, z) for kind in (".nrrd", ".mha") for z in (False, True))]


def peak_bytes_of_refusal(path, cause):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=cause):
            read_scan(path)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("kind", "compress"), VOLUMES)
def test_a_file_cut_anywhere_is_refused_in_silence(kind, compress, tmp_path, capfd):
    path = saved(small_scan(), tmp_path / ("scan" + kind), compress)
    content = path.read_bytes()
    for length in [*range(0, len(content), 61), len(content) - 1]:
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match=r"truncated or damaged|data file"):
            read_scan(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("kind", [".nhdr", ".mhd"])
def test_a_detached_data_file_that_is_short_or_missing_is_refused(kind, compress, tmp_path):
    path = saved(small_scan(), tmp_path / ("scan" + kind), compress)
    (data,) = set(tmp_path.iterdir()) - {path}
    data.write_bytes(data.read_bytes()[:-2])
    with pytest.raises(InputError, match="truncated"):
        read_scan(path)
    data.unlink()
    with pytest.raises(InputError, match=f"{data.name}, which is missing"):
        read_scan(path)


def test_a_metaimage_header_needs_no_last_newline(tmp_path):
    path = saved(small_scan(), tmp_path / "scan.mhd")
    path.write_bytes(path.read_bytes().rstrip())
    assert_same(read_scan(path).image, small_scan())


@pytest.mark.parametrize("kind", [".nii.gz", ".nrrd", ".mha"])
def test_a_flipped_bit_in_compressed_voxels_is_refused(kind, tmp_path):
    path = saved(small_scan(), tmp_path / ("scan" + kind), True)
    content = bytearray(path.read_bytes())
    content[-200] ^= 4
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_scan(path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [".nii", ".nrrd", ".mha"])
def test_a_scrambled_header_gives_a_valid_scan_or_a_refusal(kind, tmp_path):
    path = saved(small_scan(), tmp_path / ("scan" + kind))
    content, random, refusals = np.fromfile(path, np.uint8), np.random.default_rng(0), 0
    for _ in range(100):
        scrambled = content.copy()
        places = random.integers(0, len(content) - voxels(small_scan()).nbytes, 3)
        scrambled[places] = random.integers(0, 256, 3) if kind == ".nii" else random.choice(list(b"0189e-, \n("), 3)
        scrambled.tofile(path)
        try:
            assert np.isfinite(voxels(read_scan(path).image)).all()
        except InputError:
            refusals += 1
    assert 0 < refusals < 100


@pytest.mark.parametrize("kind", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_a_text_file_with_an_images_name_is_refused_in_silence(kind, tmp_path, capfd):
    (tmp_path / ("scan" + kind)).write_text("Please sign in to download this file.\n" * 50)
    with pytest.raises(InputError, match="damaged"):
        read_scan(tmp_path / ("scan" + kind))
    assert capfd.readouterr() == ("", "")


def claiming(size, kind, folder):
    path = saved(small_scan(), folder / ("scan" + kind))
    content = path.read_bytes()
    if kind == ".nii":
        path.write_bytes(content[:42] + struct.pack("<3h", *size) + content[48:])
    else:
        path.write_bytes(content.replace(b"16 14 9", b"%d %d %d" % size))
    return path


@pytest.mark.parametrize("kind", [".nii", ".nrrd", ".mha"])
def test_a_huge_claim_is_refused_without_allocating(kind, tmp_path):
    assert peak_bytes_of_refusal(claiming((30000, 30000, 30000), kind, tmp_path), "limit of 200 million") < 5e6
    with pytest.raises(InputError, match="truncated"):
        read_scan(claiming((200, 200, 200), kind, tmp_path))


@pytest.mark.parametrize("kind", [".nii.gz", ".nrrd", ".mha"])
def test_a_stream_that_inflates_far_beyond_its_header_is_not_followed(kind, tmp_path):
    path = saved(small_scan(), tmp_path / ("scan" + kind), True)
    content, zeros = path.read_bytes(), bytes(30_000_000)
    if kind == ".mha":
        path.write_bytes(content[: content.index(b"LOCAL\n") + 6] + zlib.compress(zeros, 1))
    elif kind == ".nrrd":
        path.write_bytes(content[: content.index(b"\n\n") + 2] + gzip.compress(zeros, 1))
    else:
        path.write_bytes(content + gzip.compress(zeros, 1))
    assert peak_bytes_of_refusal(path, "damaged") < 1e7


@pytest.mark.parametrize("kind", [".png", ".jpg", ".tif", ".bmp"])
def test_a_truncated_picture_is_refused(kind, tmp_path, capfd):
    picture = sitk.GetImageFromArray(np.random.default_rng(0).integers(0, 255, (64, 64), np.uint8))
    path = saved(picture, tmp_path / ("slice" + kind))
    content = path.read_bytes()
    for share in (0, 0.01, 0.5, 0.9):
        path.write_bytes(content[: int(share * len(content))])
        with pytest.raises(InputError, match="truncated"):
            read_image(path)
    assert capfd.readouterr() == ("", "")
