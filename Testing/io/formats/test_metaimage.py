import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.reading import read_scan
from Testing.images import assert_same, small_scan, voxels

VALUES = voxels(small_scan())


def metaimage(folder, lines, data, data_file="scan data.raw"):
    header = ["ObjectType = Image", "NDims = 3", "DimSize = 16 14 9", "ElementSpacing = 1.5 2 3", *lines]
    path = folder / "scan.mhd"
    path.write_bytes("\r\n".join([*header, "ElementType = MET_SHORT", f"ElementDataFile = {data_file}", ""]).encode())
    (folder / "scan data.raw").write_bytes(data)
    return path


@pytest.mark.parametrize(
    ("lines", "data", "flags"),
    [
        (["Orientation = 0 1 0 0 0 1 1 0 0", "Position = 1 2 3"], VALUES.tobytes(), []),
        (["ElementByteOrderMSB = True"], VALUES.astype(">i2").tobytes(), ["no_orientation"]),
        (["HeaderSize = 5"], b"12345" + VALUES.tobytes(), ["no_orientation"]),
        (["HeaderSize = -1"], b"123" + VALUES.tobytes(), ["no_orientation"]),
    ],
    ids=["synonyms", "big-endian", "offset", "offset from the end"],
)
def test_variants_are_read_as_itk_reads_them(lines, data, flags, tmp_path):
    path = metaimage(tmp_path, lines, data)
    scan = read_scan(path)
    assert_same(scan.image, sitk.ReadImage(str(path)))
    assert [flag.code for flag in scan.flags] == flags


def test_a_file_a_slice_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(InputError, match=r"slice%03d\.raw 1 9 1.*save it as NIfTI"):
        read_scan(metaimage(tmp_path, [], b"", "slice%03d.raw 1 9 1"))
