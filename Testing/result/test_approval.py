import json
from dataclasses import replace

import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.errors import Flag
from ProstateSegmentationLib.export.report.facts import as_record
from ProstateSegmentationLib.quality.quality import Quality
from ProstateSegmentationLib.result.editing import reconcile, with_outline
from ProstateSegmentationLib.result.migration import from_record
from ProstateSegmentationLib.result.region import Region
from ProstateSegmentationLib.structures import LESION, structure_named
from Testing.shapes import ellipsoid, lopsided_zones, result_of

UNCERTAIN, VOID = Flag("uncertain", "Weak."), Flag("signal_void", "No signal.")


@pytest.fixture(scope="module")
def doubtful():
    return result_of(lopsided_zones(), quality=Quality(0.7, True, (UNCERTAIN, VOID), volume_range_ml=(30.0, 40.0)))


def grown(result):
    return sitk.BinaryDilate(result.gland, (1, 1, 0))


def test_approval_clears_the_doubt_about_the_outline_and_keeps_the_notes_about_the_scan(doubtful):
    approved = psl.approve(psl.approve(doubtful))
    assert (approved.review, approved.flags, approved.quality.doubtful) == ("approved", (VOID,), False)
    assert (doubtful.review, doubtful.volume_range_ml, approved.volume_range_ml) == ("automatic", (30, 40), None)


def test_any_later_edit_withdraws_the_approval_and_the_doubt_returns(doubtful):
    approved = psl.approve(doubtful)
    edits = {
        "corrected": [
            with_outline(approved, grown(approved), approved.zones),
            replace(approved, gland=grown(approved), corrected=True),
        ],
        "automatic": [replace(approved, regions=(Region(LESION, ellipsoid((8, 8, 8))),))],
    }
    for review, results in edits.items():
        for result in map(reconcile, results):
            assert (result.review, result.flags, result.quality.doubtful) == (review, (UNCERTAIN, VOID), True)


def test_another_category_name_or_measuring_line_withdraws_the_approval(doubtful):
    lesion = Region(LESION, ellipsoid((8, 8, 8)), 3)
    approved = psl.approve(replace(doubtful, regions=(lesion,), lines={"length": ((0, 0, 0), (0, 30, 40))}))
    assert replace(approved, regions=(replace(lesion),)).review == "approved"
    for change in (
        {"regions": (replace(lesion, category=5),)},
        {"regions": (replace(lesion, structure=structure_named("Urethra")),)},
        {"lines": {"length": ((0, 0, 0), (0, 30, 41))}},
    ):
        assert replace(approved, **change).review == "automatic"


@pytest.mark.slow
def test_a_gland_that_a_program_replaced_is_corrected_and_never_shows_the_old_range(phantom_result):
    edited = replace(phantom_result, gland=grown(phantom_result))
    assert phantom_result.review == "automatic" and phantom_result.volume_range_ml
    assert (edited.review, edited.volume_range_ml) == ("corrected", None)
    low_ml, high_ml = psl.measure(edited).volume_range_ml
    assert low_ml < edited.volume_ml < high_ml
    assert as_record(reconcile(edited))["corrected"]


def test_a_gland_that_the_scan_cuts_off_stays_doubtful_and_has_no_psa_density():
    part = result_of(lopsided_zones()[:, :, 8:14])
    approved = psl.approve(replace(part, corrected=True))
    assert [flag.code for flag in approved.flags] == ["cut_off"] and approved.quality.doubtful
    assert psl.measure(approved, psa=6).psa_density is None


def test_the_density_range_is_the_psa_over_the_volume_range(doubtful):
    assert psl.measure(doubtful, psa=6).psa_density_range == (0.15, 0.2)


def test_a_placed_line_gives_the_diameter_and_the_ellipsoid(doubtful):
    usual, placed = psl.measure(doubtful), psl.measure(replace(doubtful, lines={"length": ((0, 0, 0), (0, 30, 40))}))
    assert placed.length_mm == 50
    assert placed.ellipsoid_ml == pytest.approx(0.52 * usual.width_mm * usual.height_mm * 50 / 1000)


@pytest.mark.parametrize("step", [reconcile, psl.approve, lambda r: with_outline(r, grown(r), r.zones)])
def test_a_record_gives_the_result_back(doubtful, step):
    result = step(doubtful)
    record = json.loads(json.dumps(as_record(result)))
    assert as_record(from_record(record, result.scan, result.gland, result.zones)) == record


@pytest.mark.parametrize(
    ("name", "meaning"),
    [("Lesion 2", "Lesion"), ("Left seminal vesicle", "Seminal vesicle"), ("Lesion 2 margin", "Tissue")],
)
def test_a_structure_is_known_by_its_whole_name(name, meaning):
    assert (structure_named(name).name, structure_named(name).meaning) == (name, meaning)
