"""Which result is due, as a case changes."""

import pytest

from ProstateSegmentationLib.node.results import follow_case, hold_reason
from ProstateSegmentationLib.node.study import Study

AUTOMATIC = {
    "folder": "cases/a",
    "flags": "",
    "review": "automatic",
    "digest": "1",
    "approved_at": None,
    "touched": False,
    "edited": False,
}
REDONE = AUTOMATIC | {"digest": "2"}
WITH_LESION = AUTOMATIC | {"digest": "3", "touched": True}
CORRECTED = WITH_LESION | {"review": "corrected"}
APPROVED = CORRECTED | {"review": "approved", "approved_at": "noon"}


def study_after(first, *later, is_sent=False, has_destinations=True):
    """A study that the node segmented, and whose case then became each of the ``later`` rows."""
    study = Study("name", "key", "", "MR1", "", is_waiting=False)
    follow_case(study, first, is_new=True, has_destinations=has_destinations)
    if is_sent:
        study.deliveries[0].is_due = False
    for row in later:
        follow_case(study, row, is_new=False, has_destinations=True)
    return study


@pytest.mark.parametrize(
    ("later", "due"),
    [
        ([], "1"),
        ([WITH_LESION], None),
        ([CORRECTED], None),
        ([APPROVED], "3 noon"),
        ([APPROVED | {"edited": True}], None),
        ([APPROVED, CORRECTED], None),
        ([APPROVED, CORRECTED, APPROVED], "3 noon"),
        ([APPROVED, APPROVED | {"approved_at": "dusk"}], "3 dusk"),
        ([APPROVED, AUTOMATIC], None),
        ([REDONE], "2"),
    ],
)
def test_only_the_untouched_or_approved_state_of_now_is_due(later, due):
    delivery = study_after(AUTOMATIC, *later).due
    assert (delivery and delivery.result) == due


def test_a_result_that_was_sent_is_not_due_again_nor_is_one_that_a_batch_run_made():
    assert study_after(AUTOMATIC, AUTOMATIC, is_sent=True).due is None
    assert study_after(AUTOMATIC, REDONE, is_sent=True).due is None


def test_a_destination_that_is_added_later_gets_approvals_but_no_old_results():
    assert study_after(AUTOMATIC, AUTOMATIC, has_destinations=False).due is None
    assert study_after(AUTOMATIC, APPROVED, has_destinations=False).due.review == "approved"


@pytest.mark.parametrize("flag", ["cut_off", "not_axial", "other_contrast", "unlike_t2"])
def test_a_held_case_is_due_once_it_is_approved(flag):
    held = {"flags": f"uncertain {flag}"}
    assert hold_reason(AUTOMATIC | held) and study_after(AUTOMATIC | held).due is None
    assert study_after(AUTOMATIC | held, APPROVED | held).due.review == "approved"


def test_a_doubtful_outline_is_not_held():
    assert study_after(AUTOMATIC | {"flags": "uncertain"}).due.review == "automatic"


def test_late_images_put_off_an_automatic_result_but_no_approved_one():
    automatic, approved = study_after(AUTOMATIC), study_after(AUTOMATIC, APPROVED)
    automatic.is_waiting = approved.is_waiting = True
    assert (automatic.due, approved.due.review) == (None, "approved")


def test_the_state_is_stored_whole():
    study = study_after(AUTOMATIC, APPROVED)
    assert Study.from_json(study.to_json()) == study
