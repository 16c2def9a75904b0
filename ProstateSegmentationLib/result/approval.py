"""Recording that a person has checked a case."""

from dataclasses import replace
from datetime import datetime

from ..errors import InputError
from ..quality.assessment import after_approval
from .adc import with_study_adc
from .case import Approval, Result
from .editing import reconcile

#: DICOM's limit for a person's name.
_LONGEST_NAME = 64


def approve(result: Result, reader: str | None = None) -> Result:
    """A copy of a result that a person has checked, with all that its figures depend on.

    The doubts about the outline are cleared, and the notes about the scan stay. The copy is still doubtful if the
    scan cuts the gland off or has a wrong voxel size. Any later change to a mask, a region's name, category or
    comment, a measuring line, the PSA, the ADC map or the prior withdraws the approval.

    Parameters
    ----------
    result
        It is not changed. If it is approved already, and no other reader is named, that approval stays.
    reader
        The person's name, for the reports and DICOM objects.
    """
    name = check_reader(reader)
    result = with_study_adc(reconcile(result))
    if result.approval and name in (None, result.approval.reader):
        return result
    if not result.volume_ml:
        raise InputError("The outline is empty; segment the scan or draw the gland first.")
    for region in result.regions:
        if (region.category or region.comment) and region.is_empty:
            raise InputError(f"'{region.structure.name}' has your assessment but no outline; draw it, or delete it.")
    now = datetime.now().astimezone().isoformat(timespec="seconds")
    return with_approval(replace(result, named_reader=None), name or result.named_reader, now)


def with_approval(result: Result, reader: str | None, time: str | None) -> Result:
    """A reconciled result as approved by ``reader`` at ``time``, in ISO 8601."""
    quality = after_approval(result.quality, result.scan, result.gland)
    return replace(result, quality=quality, approval=Approval(result.digest, reader, time))


def check_reader(reader: str | None) -> str | None:
    """A reader's name as one line, or None if it is blank."""
    name = " ".join((reader or "").split())
    if len(name) > _LONGEST_NAME or not name.isprintable() or "\\" in name:
        raise InputError(f"The reader's name must be plain text of at most {_LONGEST_NAME} characters; shorten it.")
    return name or None
