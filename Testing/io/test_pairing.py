import pytest

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.case_names import Forms
from ProstateSegmentationLib.io.pairing import pair_folders
from Testing.dicom_series import write_series
from Testing.label_files import sphere, write_rtstruct, write_seg
from Testing.shapes import scan_of, usual_zones


def paired(root, images, labels=None):
    """Pair folders that hold these names; a name ending in / is a folder. Without labels, one folder serves both."""
    for folder, names in (("images", images), ("labels", labels or [])):
        (root / folder).mkdir()
        for name in names:
            (root / folder / name).mkdir() if name.endswith("/") else (root / folder / name).touch()
    pairs, unpaired = pair_folders(root / "images", root / ("labels" if labels else "images"))
    return [(image.name, label.name) for image, label in pairs], [path.name for path in unpaired]


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("case.nii.gz", "case.nii.gz"),
        ("case_007_0000.nii.gz", "case_007.nii.gz"),
        ("case_0000_0000.nii.gz", "case_0000.nii.gz"),
        ("case.nii.gz", "case_seg.nrrd"),
        ("Case.MHA", "case_Mask.nii"),
        ("Case00.mhd", "Case00_segmentation.mhd"),
        ("case_t2w.nii", "case-label.nrrd"),
        ("case_0000.nii", "case_seg.seg.nrrd"),
        ("img_3.png", "mask_3.png"),
        ("1.2.840/", "1.2.840.seg.nrrd"),
        ("caf\u00e9.nii", "cafe\u0301_seg.nii"),
    ],
)
def test_usual_namings_are_paired(image, label, tmp_path):
    assert paired(tmp_path, [image], [label]) == ([(image.rstrip("/"), label)], [])


def test_files_without_a_partner_are_listed_and_numbers_are_not_confused(tmp_path):
    images = ["c1_0000.nii", "c1_0001.nii", "c10_0000.nii", "c2_0000.nii", "._c1_0000.nii"]
    assert paired(tmp_path, images, ["c1.nii", "c10.nii", "c3.nii", "dataset.json"]) == (
        [("c10_0000.nii", "c10.nii"), ("c1_0000.nii", "c1.nii")],
        ["c1_0001.nii", "c2_0000.nii", "c3.nii", "dataset.json"],
    )


def test_one_folder_may_hold_both(tmp_path):
    names = ["a.mhd", "a.raw", "a_segmentation.mhd", "a_segmentation.raw", "b.nrrd", "b.seg.nrrd", "c.nii"]
    assert paired(tmp_path, names) == ([("a.mhd", "a_segmentation.mhd"), ("b.nrrd", "b.seg.nrrd")], ["c.nii"])


@pytest.mark.parametrize(
    ("images", "labels", "cause"),
    [
        (["a.nii", "a.nrrd"], ["a.nii"], "fits both"),
        (["a.nii"], ["a_seg.nii", "a_mask.nii"], "two labels"),
        (["a.nii"], ["b.nii"], "No image"),
    ],
)
def test_a_pairing_that_would_be_a_guess_is_refused(images, labels, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        paired(tmp_path, images, labels)


def test_a_plain_name_has_no_marks():
    names = ["Case_7_0000", "case_7_T2_seg", "T2", "mask", "0000", "segovia"]
    assert ["".join(Forms.of(name).plain) for name in names] == ["case_7", "case_7", "", "", "0000", "segovia"]


def test_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="Cannot list"):
        pair_folders(tmp_path, tmp_path / "absent")


def test_dicom_labels_that_no_name_fits_go_to_the_series_of_their_study(tmp_path):
    zones, images, labels = usual_zones(spacing=(4, 4, 6)), tmp_path / "images", tmp_path / "labels"
    labels.mkdir()
    for number, name in enumerate("ab"):
        write_series(scan_of(zones), images / name, StudyInstanceUID=f"1.2.{number}")
    write_seg(labels / "1-1.dcm", {"Prostate": zones != 0}, StudyInstanceUID="1.2.1")
    write_rtstruct(labels / "RS1", {"Prostate": sphere((0, 0, 0), 20, 6)}, StudyInstanceUID="1.2.0")
    assert pair_folders(images, labels) == ([(images / "a", labels / "RS1"), (images / "b", labels / "1-1.dcm")], [])
