"""The flat folders for nnU-Net and pyradiomics."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.cohort.review import open_batch
from ProstateSegmentationLib.io.adc import Adc
from Testing.cohort.phantom_cases import ADC, PHANTOM, edit, rerun, with_lesion


def cases_in(out):
    dataset = out / "nifti-export"
    images, labels = (sorted(path.name for path in (dataset / kind).glob("*")) for kind in ("imagesTr", "labelsTr"))
    assert [name.replace("_0000", "") for name in images] == labels
    assert json.loads((dataset / "dataset.json").read_text())["numTraining"] == len(labels)
    assert {line["Image"] for line in radiomics(out) if line["sequence"] == "T2"} == {
        f"imagesTr/{one}" for one in images
    }
    return [name.rpartition("-")[0] for name in labels]


def radiomics(out):
    return list(csv.DictReader((out / "nifti-export/pyradiomics.csv").read_text("ascii").splitlines()))


def test_a_doubtful_outline_joins_only_once_it_is_approved(out):
    notes = []
    rerun(out, notify=notes.append)
    assert cases_in(out) == ["a"] and any("leaves out dicom" in note for note in notes)
    batch = open_batch(out)
    batch.save("dicom", psl.approve(batch.load("dicom").result))
    assert cases_in(out) == ["a", "dicom"]
    assert len(psl.segment_folder(out.parent, out.parent / "second", frame=9)) == 2


def test_a_renamed_or_removed_scan_leaves_and_can_come_back(out, segmented):
    scans = out.parent / "scans"
    (scans / "a.nii").rename(scans / "前立腺 é.nii")
    rerun(out, export="scan")
    assert cases_in(out) == ["e"] and all(path.name.isascii() for path in (out / "nifti-export").rglob("*"))
    (scans / "前立腺 é.nii").rename(scans / "a.nii")
    rerun(out)
    assert cases_in(out) == ["a"] and len(segmented) == 1


def test_the_labels_are_zones_unless_any_case_has_none(out):
    def labels():
        (path,) = (out / "nifti-export/labelsTr").glob("a-*")
        names = json.loads((out / "nifti-export/dataset.json").read_text())["labels"]
        return names, np.unique(sitk.GetArrayFromImage(sitk.ReadImage(path))).tolist()

    assert labels() == ({"background": 0, "peripheral": 1, "transition": 2}, [0, 1, 2])
    batch = open_batch(out)
    batch.save("dicom", psl.approve(replace(batch.load("dicom").result, zones=None)))
    assert labels() == ({"background": 0, "prostate": 1}, [0, 1]) and "no zones for dicom" in batch.notes[0]


def test_each_zone_and_lesion_has_a_row_for_the_t2_and_for_the_aligned_map(out):
    batch = open_batch(out)
    image = sitk.Cast(ADC, sitk.sitkFloat32)
    image[:, 28:29, :] = 0
    adc = Adc(image, "", "", reader_shift_mm=(5.4, 0.0, 0.0))
    result = psl.with_adc(with_lesion(batch.load("a").result), adc)
    batch.save("a", result)
    means = {}
    for line in radiomics(out):
        image, mask = (sitk.ReadImage(out / "nifti-export" / line[column]) for column in ("Image", "Mask"))
        assert image.IsSameImageGeometryAs(mask)
        inside = sitk.GetArrayFromImage(mask) == int(line["Label"])
        means[line["structure"], line["sequence"]] = sitk.GetArrayFromImage(image)[inside].mean()
    assert len(means) == 8
    t2, zones = map(sitk.GetArrayFromImage, (PHANTOM.image, PHANTOM.zones))
    assert means["Peripheral zone", "T2"] == pytest.approx(t2[zones == 1].mean(), rel=1e-4)
    assert means["Lesion 1", "ADC"] == pytest.approx(psl.measure_lesions(result)[0].adc_mean, abs=1)


def test_a_label_that_was_edited_in_the_data_set_is_not_deleted(out):
    (label,) = (out / "nifti-export/labelsTr").iterdir()
    edit(label)
    content, batch = label.read_bytes(), open_batch(out)
    batch.save("a", psl.approve(batch.load("a").result))
    assert (
        [path.read_bytes() for path in (out / "nifti-export/replaced").iterdir()] == [content] != [label.read_bytes()]
    )
