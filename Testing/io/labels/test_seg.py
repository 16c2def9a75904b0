import json

import pydicom
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.labels import is_dicom_label, read_labels, read_mask
from ProstateSegmentationLib.io.reading import read_scan
from Testing.dicom_series import write_series
from Testing.dicom_tools import run
from Testing.images import assert_same, saved, voxels
from Testing.label_files import code, item, write_seg
from Testing.shapes import ellipsoid, scan_of, usual_zones

ZONES = usual_zones(spacing=(1.6, 1.4, 3.0))
GLAND, PARTS = ZONES != 0, {"PZ": ZONES == 1, "TZ": ZONES == 2}


def read(path, meaning=None):
    return read_labels(path, ZONES, meaning)[0]


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_each_kind_of_segmentation_is_read_though_its_empty_frames_are_left_out(kind, tmp_path):
    assert_same(read(write_seg(tmp_path / "a", PARTS, kind)), ZONES)


def test_fractions_are_cut_at_half_of_the_stated_maximum(tmp_path):
    assert_same(read(write_seg(tmp_path / "a", {"Prostate": GLAND * 11 + 95}, "FRACTIONAL")), GLAND)


@pytest.mark.parametrize(
    "move",
    [
        lambda mask: mask[4:41, 9:44, 2:],
        lambda mask: sitk.DICOMOrient(mask, "PIR"),
        lambda mask: sitk.Expand(mask, (3, 1, 3), sitk.sitkNearestNeighbor),
    ],
    ids=["cropped", "sagittal", "finer"],
)
def test_a_segmentation_on_another_grid_lands_on_the_scans(move, tmp_path):
    assert_same(read(write_seg(tmp_path / "a", {name: move(mask) for name, mask in PARTS.items()})), ZONES)


@pytest.mark.parametrize(("slices", "stated_mm"), [([9], None), ([9, 13], None), ([8, 10, 13], 3), ([8, 9, 10], 1)])
def test_frames_have_the_scans_thickness_whatever_their_gaps_or_a_wrong_statement(slices, stated_mm, tmp_path):
    mask = GLAND * 0
    for index in slices:
        mask[:, :, index] = GLAND[:, :, index]
    assert_same(read_mask(write_seg(tmp_path / "a", {"A": mask}, stated_mm=stated_mm), ZONES), mask)


def test_overlapping_segments_are_known_by_code_by_name_or_as_stated(tmp_path):
    rectum = ellipsoid((16, 16, 40), shift=(0, 24, 0), spacing=ZONES.GetSpacing())
    codes = [code("T-9200B", "Prostate", "SRT"), code("399384005", "Zona de transición"), code("34402009", "Rectum")]
    described = [
        item(SegmentNumber=n, SegmentLabel=name, SegmentedPropertyTypeCodeSequence=own)
        for n, (name, own) in enumerate(zip("ABC", codes, strict=True), 1)
    ]
    masks = {"A": GLAND, "B": ZONES == 2, "C": rectum}
    assert_same(read(write_seg(tmp_path / "coded", masks, SegmentSequence=described)), ZONES)
    plain = write_seg(tmp_path / "plain", masks)
    with pytest.raises(InputError, match="1 'A', 2 'B', 3 'C'"):
        read(plain)
    assert_same(read(plain, "gland=A,tz=2"), ZONES)


@pytest.mark.parametrize(("keyword", "cause"), [("StudyInstanceUID", "study"), ("FrameOfReferenceUID", "frame of ref")])
def test_a_segmentation_of_another_study_or_frame_of_reference_is_refused(keyword, cause, tmp_path):
    header = pydicom.dcmread(write_series(scan_of(ZONES), tmp_path / "t2")[0])
    own = {name: header.get(name) for name in ("StudyInstanceUID", "FrameOfReferenceUID")}
    scan = read_scan(tmp_path / "t2")
    assert_same(read_labels(write_seg(tmp_path / "own.dcm", PARTS, **own), scan)[0], ZONES)
    with pytest.raises(InputError, match=f"other.dcm .* another {cause}"):
        read_labels(write_seg(tmp_path / "other.dcm", PARTS, **own | {keyword: "1.2.3"}), scan)


def test_a_folder_stands_for_its_one_dicom_label(tmp_path):
    slices = write_series(scan_of(ZONES), tmp_path)
    assert is_dicom_label(write_seg(tmp_path / "IM99", PARTS)) and not is_dicom_label(slices[0])
    assert_same(read(tmp_path), ZONES)
    write_seg(tmp_path / "IM100", PARTS)
    with pytest.raises(InputError, match="2 DICOM labels"):
        read(tmp_path)


@pytest.mark.parametrize("kept", [0.2, 0.99])
def test_a_truncated_segmentation_is_refused(kept, tmp_path):
    path = write_seg(tmp_path / "a", PARTS)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match="truncated"):
        read(path)


def test_a_claim_of_too_many_pixels_is_refused(tmp_path):
    with pytest.raises(InputError, match="limit"):
        read(write_seg(tmp_path / "a", PARTS, Rows=60000, Columns=60000))


@pytest.mark.slow
def test_what_dcmqi_writes_is_read(tmp_path, monkeypatch):
    def coded(value, meaning):
        return {"CodeValue": value, "CodingSchemeDesignator": "SCT", "CodeMeaning": meaning}

    common = {"SegmentAlgorithmType": "MANUAL", "SegmentedPropertyCategoryCodeSequence": coded("123037004", "Anatomy")}
    zones = [coded("279706003", "Peripheral zone of the prostate"), coded("399384005", "Transition zone")]
    segments = [common | {"labelID": n, "SegmentedPropertyTypeCodeSequence": one} for n, one in enumerate(zones, 1)]
    (tmp_path / "m.json").write_text(json.dumps({"SeriesNumber": "9", "segmentAttributes": [segments]}))
    write_series(scan_of(ZONES), tmp_path / "t2")
    saved(ZONES, tmp_path / "z.nrrd")
    words = "--inputImageList z.nrrd --inputDICOMDirectory t2 --inputMetadata m.json --outputDICOM seg.dcm"
    monkeypatch.chdir(tmp_path)
    run("itkimage2segimage", *words.split())
    assert (voxels(read_labels(tmp_path / "seg.dcm", read_scan(tmp_path / "t2"))[0]) == voxels(ZONES)).all()


def test_a_structured_report_is_named_as_no_label(tmp_path):
    write_seg(tmp_path / "sr.dcm", {"Prostate": GLAND})
    dataset = pydicom.dcmread(tmp_path / "sr.dcm")
    dataset.Modality, dataset.SOPClassUID = "SR", "1.2.840.10008.5.1.4.1.1.88.34"
    dataset.save_as(tmp_path / "sr.dcm")
    with pytest.raises(InputError, match=r"report.*, not a label"):
        read_labels(tmp_path / "sr.dcm", GLAND)


@pytest.mark.parametrize("name", ["liver_1frame.dcm", "liver_expb_1frame.dcm"])
def test_a_public_file_that_describes_more_frames_than_it_holds_is_refused(name):
    with pytest.raises(InputError, match="truncated"):
        read_mask(pydicom.data.get_testdata_file(name, download=False))


def test_a_label_maps_background_is_no_structure_whatever_its_padding_value(tmp_path):
    write_seg(tmp_path / "map.dcm", {"Prostate": GLAND}, "LABELMAP", PixelRepresentation=0, PixelPaddingValue=5)
    dataset = pydicom.dcmread(tmp_path / "map.dcm")
    background = item(SegmentNumber=0, SegmentedPropertyTypeCodeSequence=code("125040", "Background", "DCM"))
    dataset.SegmentSequence = [background, dataset.SegmentSequence[-1]]
    dataset.save_as(tmp_path / "map.dcm")
    assert_same(read_mask(tmp_path / "map.dcm", GLAND), GLAND)
