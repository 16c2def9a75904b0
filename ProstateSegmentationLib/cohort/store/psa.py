"""Giving a case a PSA beside its result."""

from ...result.approval import with_approval
from ...result.case import Result
from ...result.editing import with_psa


def with_case_psa(result: Result, psa: float | str | None, source: str, *, is_approved_too: bool = False) -> Result:
    """A result with a PSA. Changing or removing one withdraws an approval, but filling in the first does not.

    ``is_approved_too`` says that the PSA comes from whoever has just approved the result, so that it never does.
    """
    changed = with_psa(result, psa, source)
    if result.approval and result.is_approved and (is_approved_too or result.psa is None):
        return with_approval(changed, result.approval.reader, result.approval.time)
    return changed
