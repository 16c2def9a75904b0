"""Building the items of DICOM sequences."""

from typing import Any

from pydicom.dataset import Dataset

from ...structures import SCHEME


def item(**attributes: Any) -> Dataset:
    """A dataset of attributes by keyword, without those that are None."""
    dataset = Dataset()
    for keyword, value in attributes.items():
        if value is not None:
            setattr(dataset, keyword, value)
    return dataset


def code(value: str, meaning: str, scheme: str = SCHEME) -> list[Dataset]:
    """A code sequence of one item."""
    return [item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)]


def instance_reference(dataset: Dataset) -> Dataset:
    """A reference to another object."""
    return item(ReferencedSOPClassUID=dataset.SOPClassUID, ReferencedSOPInstanceUID=dataset.SOPInstanceUID)
