"""Labels that are packed or filed in unusual ways, and those of another scan."""

import zipfile
import zlib

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.encaps import encapsulate
from pydicom.uid import RLELossless

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.export.outputs import Outputs
from ProstateSegmentationLib.imaging.geometry import image_like, volume_ml
from ProstateSegmentationLib.io.labels import read_labels
from ProstateSegmentationLib.io.reading import read_scan
from Testing.dicom_series import write_series
from Testing.images import assert_same, voxels
from Testing.label_files import item, sphere, write_rtstruct, write_seg
from Testing.shapes import CENTRE_MM, ellipsoid, result_of, scan_of

GLAND = ellipsoid()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write_series(scan_of(GLAND), folder)
    return read_scan(folder)


def test_a_zip_stands_for_the_one_label_in_it(study, tmp_path):
    seg = write_seg(tmp_path / "seg", {"Prostate": GLAND})
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in (*study.dicom_files, seg):
            archive.write(file, f"study/{file.name}")
    assert_same(read_labels(tmp_path / "a.zip", read_scan(tmp_path / "a.zip"))[0], read_labels(seg, study)[0])
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        archive.write(seg, "other")
    with pytest.raises(InputError, match="holds 2 DICOM labels"):
        read_labels(tmp_path / "a.zip", study)


def test_contours_filed_under_another_study_count_only_if_they_name_the_series(study, tmp_path):
    def written(series_uid):
        series = item(RTReferencedSeriesSequence=[item(SeriesInstanceUID=series_uid)])
        frame = item(FrameOfReferenceUID=study.frame_of_reference_uid, RTReferencedStudySequence=[series])
        regions = {"Prostate": sphere(CENTRE_MM, 20, 3)}
        return write_rtstruct(
            tmp_path / series_uid[-5:], regions, StudyInstanceUID="1.2.3", ReferencedFrameOfReferenceSequence=[frame]
        )

    assert volume_ml(read_labels(written(study.dicom.series.uid), study)[0]) == pytest.approx(33.5, rel=0.03)
    with pytest.raises(InputError, match=r"another study.*--prior"):
        read_labels(written("1.2.4"), study)


@pytest.mark.parametrize("kind", ["BINARY", "LABELMAP"])
def test_a_segmentation_in_deflated_frames_is_read(kind, tmp_path):
    path = write_seg(tmp_path / "seg", {"Prostate": GLAND}, kind)
    frames = [plane for plane in voxels(GLAND) if plane.any()][::-1]
    packed = [(np.packbits(plane, bitorder="little") if kind == "BINARY" else plane).tobytes() for plane in frames]
    dataset = pydicom.dcmread(path)
    dataset.PixelData = encapsulate([zlib.compress(frame, wbits=-zlib.MAX_WBITS) for frame in packed])
    dataset["PixelData"].VR, dataset["PixelData"].is_undefined_length = "OB", True
    # pydicom writes only the syntaxes that it knows, so another stands in until the file is written.
    dataset.file_meta.TransferSyntaxUID = RLELossless
    dataset.save_as(path)
    data = path.read_bytes()
    length = int.from_bytes(data[140:144], "little") + 2
    data = data[:140] + length.to_bytes(4, "little") + data[144:]
    path.write_bytes(data.replace(b"\x14\x001.2.840.10008.1.2.5\0", b"\x16\x001.2.840.10008.1.2.8.1\0"))
    assert_same(read_labels(path, GLAND)[0], GLAND)


@pytest.fixture(scope="module")
def own_file(phantom, tmp_path_factory):
    path = tmp_path_factory.mktemp("own") / "gland.seg.nrrd"
    Outputs(gland=path).write(result_of(phantom.zones, phantom.image))
    return path


def test_our_own_segmentation_comes_back_with_its_zones_on_any_copy_of_its_scan(phantom, own_file):
    scan = sitk.Cast(phantom.image, sitk.sitkFloat32)
    shaded = image_like(voxels(scan) * np.linspace(0.6, 1.5, scan.GetSize()[0]), scan)
    for copy in (scan, sitk.DICOMOrient(scan * 3 - 100, "IRA"), shaded, scan[10:-10, 20:-5]):
        labels, has_zones = read_labels(own_file, read_scan(copy))
        assert has_zones and volume_ml(labels) == pytest.approx(volume_ml(phantom.zones))


def test_our_own_segmentation_is_refused_on_another_scan_of_the_same_anatomy(phantom, own_file):
    later = image_like(np.roll(voxels(phantom.image), (1, 4, -3), (0, 1, 2)), phantom.image)
    with pytest.raises(InputError, match=r"another scan.*--prior"):
        read_labels(own_file, read_scan(later))
