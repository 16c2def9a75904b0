"""Naming, in an exported DICOM object, the earlier objects that it takes the place of."""

from collections.abc import Sequence

from pydicom.dataset import Dataset

from .items import code, instance_reference, item

_REPLACED = ("121360", "Replaced report", "DCM")


def name_superseded(dataset: Dataset, earlier: Sequence[Dataset]) -> None:
    """Add references to the earlier objects of a dataset's own kind, in place.

    An SR names them as its predecessor documents, and an RTSTRUCT the latest as its predecessor structure set. A SEG
    and the report's pages have no such attribute, and name the earlier series as related, for a replaced report.

    Parameters
    ----------
    dataset
        A SEG, RTSTRUCT, SR or page of the report.
    earlier
        Objects of any kind, oldest first, each with its study, series, class and instance UID.
    """
    series: dict[tuple[str, str], list[Dataset]] = {}
    for other in earlier:
        if other.SOPClassUID == dataset.SOPClassUID and other.SeriesInstanceUID != dataset.SeriesInstanceUID:
            series.setdefault((other.StudyInstanceUID, other.SeriesInstanceUID), []).append(instance_reference(other))
    if not series:
        return
    if dataset.Modality == "SR":
        dataset.PredecessorDocumentsSequence = [
            item(
                StudyInstanceUID=study,
                ReferencedSeriesSequence=[item(SeriesInstanceUID=uid, ReferencedSOPSequence=instances)],
            )
            for (study, uid), instances in series.items()
        ]
    elif dataset.Modality == "RTSTRUCT":
        dataset.PredecessorStructureSetSequence = list(series.values())[-1][-1:]
    else:
        dataset.RelatedSeriesSequence = [
            item(StudyInstanceUID=study, SeriesInstanceUID=uid, PurposeOfReferenceCodeSequence=code(*_REPLACED))
            for study, uid in series
        ]
