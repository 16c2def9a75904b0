"""Corrections with their history, and the stored form that keeps all of it."""

import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.errors import Flag
from ProstateSegmentationLib.imaging.geometry import image_like
from ProstateSegmentationLib.quality.quality import Quality
from ProstateSegmentationLib.result.stored import OtherScanError
from ProstateSegmentationLib.structures import LESION
from Testing.corrections.drawing import ring
from Testing.corrections.test_reshape import APEX, ERASED, PAINTED, beside, brushed, curve, lps, outline
from Testing.images import voxels

LINE = {"length": ((0, 0, 0), (0, 30, 40))}


def lesion_curve(radius_mm, height_mm=1.5):
    return lps(ring(np.array([8, 4, height_mm]), (radius_mm, radius_mm), axis=2))


def with_empty_lesion(result):
    return replace(result, regions=(psl.Region(LESION, result.gland * 0, identifier="first"),))


def stored_and_opened(result):
    return psl.from_stored(json.loads(json.dumps(psl.to_stored(result))), result.scan)


STEPS = {
    "point": lambda result: psl.refine(result, edge_points=beside((1, 0, 0.3), 4)),
    "other point": lambda result: psl.refine(result, edge_points=beside((0, -1, -0.3), -3)),
    "apex": lambda result: psl.refine(result, apex_slice=APEX + 1),
    "curve": lambda result: psl.refine(result, curve(-4.5, (26, 17))),
    "line": lambda result: psl.with_lines(result, LINE),
    "lesion": lambda result: psl.with_lesion_curves(result, "first", lesion_curve(5)),
}
EDITS = STEPS | {
    "paint": lambda result: psl.with_outline(result, brushed(result, PAINTED, 1), result.zones),
    "erase": lambda result: psl.with_outline(result, brushed(result, ERASED, 0), result.zones),
    "undo": lambda result: psl.undo(result) if result.history.can_undo else result,
    "psa": lambda result: psl.with_psa(result, 6.5, "list"),
    "approve": lambda result: psl.approve(result, "Dr. Okafor"),
}


@settings(max_examples=15)
@given(st.lists(st.sampled_from(list(EDITS)), min_size=2, max_size=6), st.sampled_from(list(STEPS)))
def test_after_any_edits_a_stored_case_goes_on_as_the_one_in_memory_and_undo_is_exact(names, last):
    result = with_empty_lesion(outline())
    for name in names:
        result = EDITS[name](result)
    opened = stored_and_opened(result)
    for field in ("digest", "review", "reader", "approved_at", "quality", "psa", "lines", "volume_range_ml"):
        assert getattr(opened, field) == getattr(result, field), field
    after = STEPS[last](result)
    assert STEPS[last](opened).digest == after.digest
    undone = psl.undo(stored_and_opened(after))
    assert undone.digest == result.digest and undone.regions[0].curves == result.regions[0].curves
    assert psl.redo(undone).digest == after.digest


def test_undo_reaches_the_automatic_outline_and_no_further():
    undone = psl.undo(psl.undo(STEPS["apex"](STEPS["point"](outline()))))
    assert (undone.review, undone.digest) == ("automatic", outline().digest)
    with pytest.raises(psl.InputError, match="no correction to undo"):
        psl.undo(undone)
    assert not STEPS["curve"](undone).history.can_redo


def test_undo_keeps_a_later_stroke_and_redo_gives_the_same_voxels():
    painted = EDITS["paint"](STEPS["curve"](outline()))
    undone = psl.undo(painted)
    added = voxels(painted.gland) > voxels(STEPS["curve"](outline()).gland)
    assert added.any() and voxels(undone.gland)[added].all() and not undone.corrections.curves
    assert psl.redo(undone).digest == painted.digest


def test_a_stroke_that_is_taken_back_leaves_the_outline_automatic():
    painted = EDITS["paint"](outline())
    assert painted.review == "corrected"
    assert psl.with_outline(painted, outline().gland, outline().zones).review == "automatic"


def test_a_dragged_point_leaves_no_trace_of_its_first_place():
    first, second = beside((1, 0, 0), 6), beside((0, 1, 0), 3)
    placed = psl.refine(outline(), edge_points=first)
    dragged = psl.refine(placed, edge_points=second, remove=psl.Corrections(edge_points=first))
    assert dragged.digest == psl.refine(outline(), edge_points=second).digest


def test_a_lesion_keeps_what_was_painted_on_it_and_undo_keeps_its_category():
    small = psl.with_lesion_curves(with_empty_lesion(outline()), "first", lesion_curve(4))
    mask = voxels(small.regions[0].mask)
    mask[14, 50:54, 50:54] = 1
    painted = replace(small, regions=(replace(small.regions[0], mask=image_like(mask, small.gland)),))
    large = psl.with_lesion_curves(painted, "first", lesion_curve(7))
    assert voxels(large.regions[0].mask)[12].sum() * 0.56 == pytest.approx(np.pi * 7**2, rel=0.05)
    assert voxels(large.regions[0].mask)[14].sum() == 16
    (undone,) = psl.undo(replace(large, regions=(replace(large.regions[0], category=4),))).regions
    np.testing.assert_array_equal(voxels(undone.mask), mask)
    assert undone.category == 4


def test_a_shifted_mask_of_the_same_volume_is_corrected():
    shifted = image_like(np.roll(voxels(outline().gland), 2, axis=2), outline().gland)
    result = replace(outline(), gland=shifted)
    assert result.volume_ml == outline().volume_ml
    assert (result.review, stored_and_opened(result).review) == ("corrected", "corrected")


def test_another_psa_or_scan_withdraws_an_approval_and_the_same_psa_does_not():
    approved = psl.approve(psl.with_psa(outline(), 65), "Dr. Okafor")
    assert psl.with_psa(approved, "65,0", "list").reader == "Dr. Okafor"
    for other in (psl.with_psa(approved, 6.5), replace(approved, scan=psl.read_scan(approved.scan.image + 1))):
        assert (other.review, other.reader, other.approved_at) == ("automatic", None, None)


def test_a_cut_off_gland_is_known_by_its_flags_code_whatever_the_sentence():
    part = replace(outline(), quality=Quality(0.9, True, (Flag("cut_off", "Other words."),)))
    assert psl.measure(stored_and_opened(psl.approve(part)), psa=6).psa_density is None


def test_a_stored_case_refuses_another_scan_a_later_version_and_damage():
    result = outline()
    stored, moved = psl.to_stored(result), sitk.Image(result.scan.image)
    moved.SetSpacing((1, 1, 3))
    for image in (result.scan.image + 1, moved):
        with pytest.raises(OtherScanError):
            psl.from_stored(stored, psl.read_scan(image))
    with pytest.raises(psl.InputError, match="later release"):
        psl.from_stored(stored | {"version": 2}, result.scan)
    stored["result"]["history"]["steps"][0]["outline"]["gland"]["deflated"] = "AAAA"
    with pytest.raises(psl.InputError, match="damaged"):
        psl.from_stored(stored, result.scan)


def test_a_psa_may_be_typed_with_its_unit():
    assert psl.with_psa(outline(), "12,5 ng/ml").psa.ng_per_ml == 12.5


def test_a_graded_lesion_without_an_outline_is_not_approved():
    graded = replace(outline(), regions=(psl.Region(LESION, outline().gland * 0, 5),))
    with pytest.raises(psl.InputError, match="no outline"):
        psl.approve(graded)
