"""Adding DICOM objects to Slicer's DICOM database, from which its DICOM module sends them."""

from contextlib import ExitStack
from pathlib import Path

import ctk
import pydicom
import slicer

from ProstateSegmentationLib._shared.files import scratch_folder
from ProstateSegmentationLib.errors import InputError


def incoming_folder(cleanup: ExitStack) -> Path:
    """A folder inside the database's own, where patient data belongs, that lasts until ``cleanup`` is closed."""
    database = slicer.app.dicomDatabase()
    if not (database and database.isOpen):
        raise InputError("Slicer has no DICOM database open; create one in the DICOM module.")
    try:
        return cleanup.enter_context(scratch_folder(database.databaseDirectory))
    except OSError as error:
        raise InputError(f"Cannot write to Slicer's DICOM database ({error.strerror}); choose another.") from error


def add(files: list[str]) -> list[str]:
    """Copy files into the database, and return the copies."""
    database, indexer = slicer.app.dicomDatabase(), ctk.ctkDICOMIndexer()
    indexer.addListOfFiles(database, files, True)
    indexer.waitForImportFinished()
    uids = (pydicom.dcmread(file, specific_tags=["SOPInstanceUID"]).SOPInstanceUID for file in files)
    copies = [str(database.fileForInstance(str(uid))) for uid in uids]
    if not all(copies):
        raise InputError("Slicer's DICOM database did not take every object; export them to a folder instead.")
    return copies
