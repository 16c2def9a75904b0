from dataclasses import replace

import pytest

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.comparison.lesions import tracking_uids
from Testing.visits import ball


def matches(result):
    return {lesion["name"]: lesion["matched"] for lesion in psl.compare(result).as_dict()["lesions"]}


@pytest.fixture(scope="module")
def marked(today):
    """The left lesion has grown and moved a little. The right one is gone, and there is a new one 14 mm from it."""
    left, right = (lesion.centre_lps for lesion in today.prior.lesions)
    masks = {
        "New": ball(today.gland, (right[0], right[1] + 14, right[2]), 4),
        "Grown": ball(today.gland, (left[0] - 3, *left[1:]), 8),
    }
    return psl.with_lesions(today, masks)


def test_lesions_are_paired_by_their_places_and_share_a_tracking_uid(marked, prior):
    change = psl.compare(marked)
    assert matches(marked) == {"Left": "Grown", "Right": None}
    assert [lesion.name for lesion in change.new_lesions] == ["New"]
    earlier, now = change.pairs[0]
    assert (earlier.category, now.category) == (4, None) and now.diameter_mm > earlier.diameter_mm + 5
    then, uids = tracking_uids(prior), tracking_uids(marked)
    assert uids["Grown"] == then["Left"] and uids["New"] not in then.values()


def test_the_reader_overrules_a_pairing_and_no_lesion_is_in_two_pairs(marked, prior):
    assert matches(psl.with_pairing(marked, "Left", None)) == {"Left": None, "Right": None}
    swapped = psl.with_pairing(psl.with_pairing(marked, "Left", "Grown"), "Right", "Grown")
    assert matches(swapped) == {"Left": None, "Right": "Grown"}
    assert tracking_uids(swapped)["Grown"] == tracking_uids(prior)["Right"]
    assert not psl.with_pairing(psl.approve(marked), "Right", "New").is_approved


def test_a_guide_becomes_a_finding_only_when_taken_over_and_stays_paired_under_any_name(today, prior):
    assert psl.measure_lesions(today) == ()
    taken = psl.take_over_lesion(today, "Right")
    (region,) = taken.lesions
    assert region.category is None
    renamed = replace(taken, regions=(replace(region, structure=region.structure._replace(name="Index")),))
    assert matches(renamed) == {"Left": None, "Right": "Index"}
    assert tracking_uids(psl.with_pairing(renamed, "Right", None))["Index"] != tracking_uids(prior)["Right"]


def test_a_third_visit_keeps_the_first_ones_tracking_uid(marked, prior, phantom_result):
    third = psl.with_prior(phantom_result, marked)
    assert third.prior.lesions[1].tracking_uid == tracking_uids(prior)["Left"]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda result: psl.take_over_lesion(result, "Left"), "already"),
        (lambda result: psl.take_over_lesion(result, "Other"), "it has Left, Right"),
        (lambda result: psl.with_pairing(result, "Left", "Other"), "no lesion 'Other'"),
        (lambda result: psl.with_precise(result, 6), "1 to 5"),
        (lambda result: psl.with_precise(psl.with_prior(result, None), 3), "no prior"),
    ],
)
def test_a_choice_that_cannot_be_is_refused(marked, edit, cause):
    with pytest.raises(psl.InputError, match=cause):
        edit(marked)
