"""A case's row of the table."""

import re
from typing import Any

from ...errors import InputError
from ...structures import ZONES
from ..inputs.case import Case
from ..inputs.visits import Visit, patient_key

# fmt: off
COLUMNS = (
    "case", "status", "volume_ml", *(f"{zone.key}_ml" for zone in ZONES), "width_mm", "height_mm", "length_mm",
    "ellipsoid_ml", "psa", "psa_density", "estimated_dice", "flags", "dice", "hausdorff_mm", "hausdorff95_mm",
    "average_surface_mm", "reference_volume_ml", "message", "note", "scan", "folder",
    "review", "automatic_volume_ml", "volume_low_ml", "volume_high_ml", "psa_density_low", "psa_density_high",
    "study_date", "volume_error_percent", *(f"dice_{zone.key}" for zone in ZONES),
    "automatic_dice", "agreement_with_automatic", "lesion_count", "warnings", "reader_name", "approved_at",
    "prior", "interval_days", "volume_change_percent",
)
# fmt: on
#: The columns that come from a reference.
SCORES = tuple(name for name in COLUMNS if re.search("^dice|hausdorff|surface|reference|error|automatic_dice", name))
#: What a row holds beside its columns.
DETAILS = {
    "revision": "changes with the case, but not when its files are only written again",
    "stamp": "changes whenever its files are written",
    "digest": "its `Result.digest`",
    "patient": "from `patient_key`",
    "lesions": "each lesion's entry in the JSON report",
    "structures": "the `name`, mask `file`, `label` and `has_adc` of the gland, each zone and each lesion",
    "masks": "the `voxel_digest` of each mask, by its file",
    "has_scan": "whether its scan is exported",
}

#: One case's value, or None, for each of `COLUMNS` and `DETAILS`.
Row = dict[str, Any]


def blank_row(**cells: object) -> Row:
    """A row that is empty but for the given cells."""
    return dict.fromkeys((*COLUMNS, *DETAILS)) | cells


def case_row(case: Case, cells: Row) -> Row:
    """A case's row, with those of the cells that a row holds."""
    row = blank_row(patient=patient_key(case.patient_id), study_date=case.study_date or None)
    row |= {key: value for key, value in cells.items() if key in row}
    return row | {"case": case.name, "scan": str(case.path), "psa": case.psa}


def failure_row(case: Case, error: Exception) -> Row:
    """The row of a case that has no result to show."""
    return case_row(case, {"status": "refused" if isinstance(error, InputError) else "failed", "message": str(error)})


def has_result(row: Row) -> bool:
    """Whether a case is in the cohort, and has figures."""
    return bool(row["folder"]) and row["status"] != "missing"


def visit_of(row: Row) -> Visit:
    """The place of a row's case among its patient's studies."""
    return Visit(row["case"], row["patient"] or "", row["study_date"] or "")
