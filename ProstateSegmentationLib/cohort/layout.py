"""The names of a batch folder's files."""

import hashlib
import os
import re

#: A folder with this file holds results, and is never searched for scans. A run holds it as its lock.
MARKER = ".prostate-seg-batch"
TABLE, LESION_TABLE, SUMMARY, INDEX = "results.csv", "lesions.csv", "summary.json", "index.html"
#: A folder for each case; and the scans and masks in flat folders, for nnU-Net and pyradiomics.
CASES, DATASET = "cases", "nifti-export"
OVERVIEW = (TABLE, LESION_TABLE, SUMMARY, INDEX, DATASET)

GLAND, ZONES, THUMBNAIL, REPORT = "gland.nii.gz", "zones.nii.gz", "thumbnail.png", "report.html"
JSON_REPORT, SCENE = "report.json", "scene.mrb"
#: The automatic outline, whatever becomes of the masks: its zones, or else its gland.
AUTOMATIC = "automatic.nii.gz"
#: Begins the name of a further region's mask.
REGION = "region-"
#: The T2. It lies in the case's folder only while the data set leaves the case out.
SCAN = "scan.nii.gz"
#: The aligned ADC map around the gland, for the data set.
ADC = "adc.nii.gz"
#: The result in its stored form, and where its scan is.
STORED_RESULT, LOCATION = ".case.json", ".scan.json"
#: What the case's files were made from. The copy is read if the first is damaged.
RECORD, RECORD_COPY = ".record.json", ".record-copy.json"


def folder_name(name: str) -> str:
    """A short name that is safe on every file system, and differs even where case names differ in capitals alone."""
    return f"{safe_name(name, 48)}-{name_hash(name)}"


def name_hash(name: str) -> str:
    """What ends the name of a case's folder."""
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:10]


def safe_name(name: str, length: int) -> str:
    """The last ``length`` letters, digits and dashes of a name."""
    return re.sub(r"[^\w-]+", "_", name).strip("_-")[-length:] or "case"


def adc_mask(file: str) -> str:
    """The file that holds the part of a mask in which the ADC map has values, on that map's grid."""
    return f"adc-{file}"


def is_mask(file: str) -> bool:
    """Whether a file of a case is one that people may edit in other programs."""
    return file in (GLAND, ZONES) or file.startswith(REGION)
