"""The order in which cases want a look."""

from collections.abc import Sequence

from ..inputs.visits import in_date_order
from ..store.rows import Row, visit_of

#: With their headings, the most pressing first.
GROUPS = {
    "doubtful": "Doubtful",
    "flagged": "Flagged",
    "failed": "Failed",
    "refused": "Refused",
    "pending": "Not done yet",
    "automatic": "Not checked",
    "corrected": "Corrected, not approved",
    "approved": "Approved",
    "missing": "Scan not found",
}


def group_of(row: Row) -> str:
    """The key of `GROUPS` that a case belongs to."""
    if row["status"] != "ok":
        return str(row["status"])
    return "flagged" if row["flags"] and row["review"] != "approved" else row["review"] or "automatic"


def in_review_order(rows: Sequence[Row]) -> list[Row]:
    """Approved cases last. Before them the doubtful ones first, and among equals the least certain.

    A patient's earlier study comes before a later one, which it can serve once it is approved.
    """
    groups = list(GROUPS)
    ranked = sorted(rows, key=lambda row: (groups.index(group_of(row)), row["estimated_dice"] or 0))
    waiting = [row for row in ranked if row["review"] != "approved"]
    return in_date_order(waiting, visit_of) + [row for row in ranked if row["review"] == "approved"]
