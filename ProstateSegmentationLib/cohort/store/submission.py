"""A reviewer's result: checking that it replaces nobody else's work, and keeping it as a draft."""

from dataclasses import dataclass, replace
from typing import Any

from ...result.approval import with_approval
from ...result.case import Result
from ...result.editing import with_psa
from ...result.psa import check_psa
from ...result.stored import to_stored
from .folder import Store
from .loading import check_scan
from .records import CaseState, Draft, StaleRevisionError, revision_of


@dataclass(frozen=True)
class Submission:
    """The arguments of `Batch.save`.

    A loaded result's revision is the case's, a slash, and a random name for that load. A case remembers the load that
    saved it, so one editor can save again and again, while any other load is stale.
    """

    result: Result
    psa: float | str | None
    revision: str | None
    #: The `Result.revision` of the batch's last load of this case. It stands in for a result that was made anew.
    last_load: str | None

    @property
    def _load(self) -> tuple[str, str]:
        revision, _, editor = (self.result.revision or self.last_load or "").partition("/")
        return revision, editor

    @property
    def editor(self) -> str:
        return self._load[1]

    def check(self, state: CaseState) -> None:
        """Refuse to replace what the reviewer has not seen, or to put an outline on another scan."""
        check_scan(state, self.result)
        revision, editor = self._load
        if self.revision is not None:
            is_fresh = self.revision.partition("/")[0] == state.revision
        elif revision:
            is_fresh = revision == state.revision or bool(editor and editor == state.editor)
        else:
            is_fresh = not state.is_reviewed
        if not is_fresh:
            raise StaleRevisionError(state.name)

    def result_for(self, state: CaseState) -> Result:
        """The result with the PSA that the case is to have. Only an approval that this save brings covers that."""
        result, is_anew = self.result, self.result.revision is None
        if self.psa is not None:
            psa, source = None if self.psa == "" else check_psa(self.psa), "typed"
        elif is_anew and result.psa is None:
            psa, source = state.psa, "typed" if state.typed_psa else "list"
        else:
            return result
        if psa == psa_of(result):
            return result
        changed = with_psa(result, psa, source)
        if result.approval and result.is_approved and (is_anew or state.review != "approved"):
            return with_approval(changed, result.approval.reader, result.approval.time)
        return changed


def write_draft(store: Store, name: str, submission: Submission) -> str:
    """Make a result a case's draft, and return the new revision."""

    def draft_for(state: CaseState) -> Draft:
        submission.check(state)
        result = submission.result_for(state)
        stored, psa = stored_form(result), psa_of(result)
        # The stored form is true to the masks, and asking the result would take further passes over them.
        approval, is_corrected = stored["result"]["approval"], stored["result"]["corrected"]
        review = "approved" if approval else "corrected" if is_corrected else "automatic"
        typed_psa, digest = state.typed_psa or psa != state.psa, approval["digest"] if approval else ""
        return Draft(revision_of(stored), review, psa, typed_psa, stored, submission.editor, digest)

    return store.write_draft(name, draft_for).revision


def stored_form(result: Result) -> dict[str, Any]:
    """A result as a batch folder keeps it, which is without the revision that it was loaded at."""
    return to_stored(replace(result, revision=None))


def psa_of(result: Result) -> float | None:
    """In ng/mL."""
    return result.psa.ng_per_ml if result.psa else None
