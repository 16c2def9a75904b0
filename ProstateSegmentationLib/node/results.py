"""Which result of a case is to be sent: the automatic one if nothing holds it, and then each approved one."""

from ..cohort.store.rows import Row
from .study import Delivery, Study

#: By flag, why an automatic outline stays here until a reader has approved it.
_HOLDS = {
    "not_axial": "The study has no axial T2.",
    "other_contrast": "The study has no axial T2.",
    "unlike_t2": "The axial series does not look like a T2.",
    "cut_off": "The axial T2 ends inside the gland, as when only a part of it has arrived.",
}


def hold_reason(row: Row) -> str:
    """Why a case's automatic result is not sent, or why it has none. Empty if it may be sent."""
    if not row["folder"] or row.get("outdated"):
        return str(row["message"] or "It has no result.")
    flags = (row["flags"] or "").split()
    return next((reason for flag, reason in _HOLDS.items() if flag in flags), "")


def result_key(row: Row) -> str:
    """The `Delivery.result` of a case's files. Empty if they are not to be sent, as a reader is at work on it."""
    if not row["folder"] or row.get("edited"):
        return ""
    if row["review"] == "approved":
        return f"{row['digest']} {row['approved_at']}"
    return "" if row["touched"] or hold_reason(row) else str(row["digest"])


def follow_case(study: Study, row: Row, *, is_new: bool, has_destinations: bool) -> bool:
    """Bring a study's deliveries into line with its case's row, and return whether they changed.

    ``is_new`` says that the node has just segmented it. An automatic result that `batch` made of an old study is not
    sent, nor any once an approved one may have been.
    """
    key, last = result_key(row), study.deliveries[-1] if study.deliveries else None
    if last and last.result == key:
        was_superseded, last.is_superseded = last.is_superseded, False
        return was_superseded
    may_be_automatic = (is_new or bool(last and last.is_due)) and all(
        delivery.review == "automatic" for delivery in study.deliveries
    )
    is_changed = bool(last and not last.is_superseded)
    if last:
        last.is_superseded = True
    if key and (row["review"] == "approved" or may_be_automatic):
        study.deliveries.append(Delivery(key, row["review"], is_due=has_destinations))
        return True
    return is_changed
