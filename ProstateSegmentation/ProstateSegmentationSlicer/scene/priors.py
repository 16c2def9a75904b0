"""Finding a patient's earlier outlines, in the scene and in Slicer's DICOM database."""

from contextlib import suppress
from typing import NamedTuple

import pydicom
import slicer
from pydicom.errors import InvalidDicomError

import ProstateSegmentationLib as psl

from ..background.jobs import StoredPrior as StoredPrior
from . import nodes, study
from .nodes import Node
from .outline import Outline

_KINDS = ("SEG", "RTSTRUCT")
_TAGS = ["Modality", "StudyDate", "SeriesDescription", "ContentDate", "ContentTime", "SeriesDate", "SeriesTime"]


class Candidate(NamedTuple):
    """An outline that may serve as the prior."""

    title: str
    prior: Outline | StoredPrior


def in_scene(volume: Node) -> list[Candidate]:
    """The results of other volumes, the approved and the latest first.

    Those of a later date are left out. A repeat within the same study, and then another patient ID, come last.
    """
    scan, found = study.scan_of(volume), []
    for outline in reversed(Outline.all()):
        if outline.volume in (None, volume):
            continue
        with suppress(psl.InputError):
            other = outline.shown_result().scan
            if other.study_date and scan.study_date and other.study_date > scan.study_date:
                continue
            is_repeat = bool(scan.study_uid) and other.study_uid == scan.study_uid
            is_other = len({scan.patient_id, other.patient_id} - {""}) > 1
            words = ["this study" if is_repeat else other.study_date, outline.review]
            if is_other:
                words.append("another patient ID")
            title = f"{outline.volume.GetName()} ({', '.join(filter(None, words))})"
            found.append(((is_other, is_repeat, outline.review != "approved"), Candidate(title, outline)))
    return [candidate for _, candidate in sorted(found, key=lambda pair: pair[0])]


def in_database(volume: Node) -> list[Candidate]:
    """The SEG and RTSTRUCT objects of the same patient's earlier studies, the latest first."""
    database, files = slicer.app.dicomDatabase(), nodes.dicom_files(volume)
    if not (files and database and database.isOpen and (series := database.seriesForFile(files[0]))):
        return []
    own, today, found = database.studyForSeries(series), study.scan_of(volume).study_date.replace("-", ""), []
    for other in database.studiesForPatient(database.patientForStudy(own)):
        every = [database.filesForSeries(one) for one in database.seriesForStudy(other)] if other != own else []
        images = tuple(file for some in every if len(some) <= study.MOST_FILES for file in some)
        for file in (some[0] for some in every if len(some) == 1):
            with suppress(OSError, InvalidDicomError):
                header = pydicom.dcmread(file, specific_tags=_TAGS, stop_before_pixels=True)
                day = str(header.get("StudyDate") or "")
                if header.get("Modality") in _KINDS and not (today and day > today):
                    date = f"{day[:4]}-{day[4:6]}-{day[6:]}" if day else "Undated"
                    title = f"{date} {header.Modality}: {header.get('SeriesDescription') or 'no description'}"
                    order = [str(header.get(name) or "") for name in ("StudyDate", *_TAGS[3:])]
                    found.append((order, Candidate(title, StoredPrior(images, file))))
    return [candidate for _, candidate in sorted(found, key=lambda pair: pair[0], reverse=True)]
