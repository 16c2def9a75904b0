import json
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.imaging.geometry import volume_ml
from Testing.dicom_series import write_series
from Testing.images import assert_same
from Testing.shapes import ellipsoid, scan_of, usual_zones

ZONED = ("measure", "t2.nii", "zones.nii", "--labels", "pz=1,tz=2")
#: The map is known by its tags, and shows no anatomy to align it by.
ADC = ("--adc", "map", "--adc-shift", 0, 0, 0)


@pytest.fixture(autouse=True)
def files(command):
    zones = usual_zones()
    lesions = ellipsoid((10, 6, 8), shift=(15, 7, 1.5)) + 2 * ellipsoid((8, 8, 8), shift=(-9, -5, 10.5))
    images = {"t2": scan_of(zones), "zones": zones, "lesions": lesions, "empty": zones * 0}
    for name, image in (images | {"adc": sitk.Cast(zones, sitk.sitkFloat32) * 0 + 1.25e-3}).items():
        sitk.WriteImage(image, f"{name}.nii")


def facts():
    return json.loads(Path("r.json").read_bytes())


def test_an_outline_is_measured_as_it_is_with_no_output_asked_for(command):
    status, out, errors = command(*ZONED)
    assert (status, errors) == (0, "")
    assert f"{volume_ml(usual_zones()):.1f} mL\n" in out and "not yet approved" in out and out.isascii()


def test_a_whole_case_is_approved_exported_and_read_back(command):
    flat = sitk.Cast(usual_zones(), sitk.sitkInt16) * 0 + 1250
    write_series(flat, "map", ImageType=["DERIVED", "PRIMARY", "DIFFUSION", "ADC"], SeriesDescription="Ward 3 ADC")
    options = "--lesions lesions.nii --categories 4,none --approve --psa 6 --report r.json --report r.txt"
    status, out, errors = command(
        *ZONED, *ADC, *options.split(), "-o", "g.nii", "--zones", "z.seg.nrrd", "--sectors", "s.nii"
    )
    first = facts()
    assert status == 0 and (first["review"], first["volume_range_ml"]) == ("approved", None)
    assert [(one["category"], round(one["adc_mean"]), one["sectors"][0]["side"]) for one in first["lesions"]] == [
        (4, 1250, "left"),
        (None, 1250, "right"),
    ]
    assert "left mid PZpl" in out and "left mid PZpl" in Path("r.txt").read_text() and "g-Lesion_2.nii" in errors
    assert "Ward 3" in errors and "Ward 3" not in Path("r.json").read_text() + Path("r.txt").read_text()
    assert_same(sitk.ReadImage("g.nii"), sitk.ReadImage("zones.nii") != 0)
    assert len(np.unique(sitk.GetArrayFromImage(sitk.ReadImage("s.nii")))) == 39
    for again in ((), ("--lesions", "z.seg.nrrd")):
        assert command("measure", "t2.nii", "z.seg.nrrd", *ADC, "--report", "r.json", *again)[0] == 0
        assert (facts()["review"], facts()["lesions"]) == ("corrected", first["lesions"])


@pytest.mark.parametrize("kind", ["--dicom-seg", "--rtstruct"])
def test_contours_are_measured_on_the_series_that_they_were_drawn_on_and_not_on_its_repeat(command, kind):
    for number in (6, 10):
        write_series(sitk.ReadImage("t2.nii"), f"study/{number}", SeriesNumber=number)
    assert command("measure", "study/6", *ZONED[2:], kind, "contours.dcm")[0] == 0
    assert "Read DICOM series 6 " in command("measure", "study", "contours.dcm")[2]
    assert "Read DICOM series 10 " in command("measure", "study", "contours.dcm", "--series", 10)[2]
    assert "Read DICOM series 10 " in command("measure", "study", *ZONED[2:])[2]


def test_the_ends_are_counted_from_one(command):
    assert command(*ZONED, "--apex-slice", 8, "--base-slice", 17, "-o", "g.nii")[0] == 0
    used = np.flatnonzero(sitk.GetArrayFromImage(sitk.ReadImage("g.nii")).any(axis=(1, 2)))
    assert (used[0], used[-1]) == (7, 16)


@pytest.mark.slow
def test_zones_that_an_outline_lacks_are_estimated_for_the_sectors_and_said_to_be(command, phantom, phantom_files):
    sitk.WriteImage(phantom.gland, "gland.nii")
    scan = phantom_files / "images/case.nii"
    status, _, errors = command("measure", scan, "gland.nii", "--sectors", "s.nii", "--report", "r.html")
    assert status == 0 and "estimated from the scan" in errors and "estimated from" in Path("r.html").read_text("utf-8")
    assert_same(sitk.ReadImage("s.nii") != 0, sitk.ReadImage("gland.nii"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-o zones.nii", "one of the inputs"),
        ("--lesions lesions.nii --sectors lesions.nii", "one of the inputs"),
        ("--adc adc.nii -o adc.nii", "one of the inputs"),
        ("--lesions empty.nii", "empty"),
        ("--lesions lesions.nii --categories 4", "one for each"),
        ("--lesions lesions.nii --categories 4,6", "1 to 5"),
        ("--categories 4", "--lesions"),
        ("--prior-psa 4", "--prior"),
        ("--prior none.nii zones.nii", "The prior"),
        ("--prior t2.nii lesions.nii --prior-labels gland=1+2 -o lesions.nii", "one of the inputs"),
        ("--psa 6 --psa 7", "twice"),
        ("-o a.nii -o b.nii", "twice"),
        ("--lesions lesions.nii --comment Index Dark", "Lesion 2"),
        ("--apex-slice 8 --approve", "Nobody has seen"),
        ("--adc none.nii", "none.nii"),
        ("--adc t2.nii", "T2 scan itself"),
        ("--edge-points none.mrk.json", "none.mrk.json"),
        ("--apex-slice 0", "from 1"),
        ("--base-slice 25", "1 to 24"),
        ("--apex-slice 17 --base-slice 8", "apex"),
        ("--likelihood l.nii", "no likelihood"),
        ("--dicom-sr sr.dcm", "DICOM"),
        ("--dicom-report t2.nii", "input"),
    ],
)
def test_a_bad_request_is_refused_before_the_work(refusal, options, cause):
    assert cause in refusal(*ZONED, *options.split())


def test_a_refusal_names_the_option_that_answers_it(refusal):
    sitk.WriteImage(sitk.ReadImage("zones.nii") * 3, "odd.nii")
    assert "--labels" in refusal("measure", "t2.nii", "odd.nii")
    sitk.WriteImage(sitk.JoinSeries([sitk.ReadImage("t2.nii")] * 2), "two.nii")
    assert "--frame" in refusal("measure", "two.nii", "zones.nii")
    assert "--series" in refusal(*ZONED, "--series", "3")


def test_the_file_of_a_lesion_that_is_gone_is_named_and_kept(command):
    assert "Warning" not in command(*ZONED, "--lesions", "lesions.nii", "-o", "g[1].nii")[2]
    sitk.WriteImage(sitk.ReadImage("lesions.nii") == 1, "one.nii")
    Path("g[1]-old.nii").touch()
    errors = command(*ZONED, "--lesions", "one.nii", "-o", "g[1].nii")[2]
    assert [line.split()[1] for line in errors.splitlines() if "not of this export" in line] == ["g[1]-Lesion_2.nii"]
    assert Path("g[1]-Lesion_2.nii").exists()


def test_zones_that_are_still_to_be_estimated_are_never_approved(command, refusal):
    sitk.WriteImage(sitk.ReadImage("zones.nii") != 0, "gland.nii")
    assert "nobody has seen" in refusal("measure", "t2.nii", "gland.nii", "--approve", "--zones", "z.nii")
    assert (
        command("measure", "t2.nii", "gland.nii", "--approve", "--lesions", "lesions.nii", "--report", "r.json")[0] == 0
    )
    assert (facts()["review"], facts()["peripheral_ml"]) == ("approved", None)


def test_every_file_of_lesions_counts_with_the_readers_name_and_words(command):
    for value in (1, 2):
        sitk.WriteImage(sitk.ReadImage("lesions.nii") == value, f"{value}.nii")
    options = "--lesions 1.nii --categories 4 --lesions 2.nii --lesions 1.nii --categories 3"
    options += " --approve --report r.json --report r.txt"
    assert command(*ZONED, *options.split(), "--reader", "Dr Ito", "--comment", "Lesion 1", "Abuts the capsule")[0] == 0
    assert [lesion["category"] for lesion in facts()["lesions"]] == [4, 3]
    assert facts()["reader"] == "Dr Ito" and facts()["approved_at"]
    assert "Abuts the capsule" in Path("r.txt").read_text()


def test_an_outline_whose_skipped_slices_were_filled_is_never_approved_unseen(refusal):
    sparse = sitk.ReadImage("zones.nii") != 0
    for index in range(6, 18, 2):
        sparse[:, :, index] = 0
    sitk.WriteImage(sparse, "sparse.nii")
    assert "--approve does not" in refusal("measure", "t2.nii", "sparse.nii", "--approve")
