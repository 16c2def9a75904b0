"""Importing this replaces the pipeline with an instant stand-in, which has faults on request.

The file named by QUICK_WORKER holds the next job's behaviour, and the job's arguments are pickled beside it.
"""

import errno
import os
import pickle
import signal
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from ProstateSegmentationSlicer.background import jobs

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.atlas.library import load_library
from ProstateSegmentationLib.corrections.history import History
from ProstateSegmentationLib.corrections.outline import Outline, Start, quantized
from ProstateSegmentationLib.errors import Flag
from ProstateSegmentationLib.imaging.geometry import volume_ml
from ProstateSegmentationLib.learning import validation
from ProstateSegmentationLib.network import tuning
from ProstateSegmentationLib.quality.quality import Quality
from ProstateSegmentationLib.result.case import Result
from ProstateSegmentationLib.stages.locate import NoGlandError

CONTROL = Path(os.environ["QUICK_WORKER"])


def behave(progress, **arguments):
    facts = {"pid": os.getpid(), "temporary": tempfile.gettempdir()}
    CONTROL.with_suffix(".pickle").write_bytes(pickle.dumps(facts | arguments))
    print("A library prints this without a line break", end="")
    if CONTROL.read_text() in ("wait", "hang"):
        # As on Windows, only the next report of progress tells of a cancellation.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    progress("Pretending", 0.25)
    while CONTROL.read_text() == "wait":
        time.sleep(0.02)
        progress("Pretending", 0.25)
    behaviour = CONTROL.read_text()
    if behaviour == "hang":
        time.sleep(120)
    elif behaviour == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    elif behaviour == "fail":
        raise ZeroDivisionError("a bug")
    elif behaviour == "no gland":
        raise NoGlandError
    elif behaviour == "missing":
        CONTROL.write_text("")
        raise ModuleNotFoundError(name="highdicom.seg")
    return behaviour


def segment(scan, *, progress, library, parameters, atlases, seed_curves, prior=None, same_patient=False):
    """An ellipsoid in the middle of the scan, whose rear is the peripheral zone."""
    behaviour = behave(progress, library=library, parameters=parameters, atlases=atlases, curves=seed_curves)
    z, y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in scan.image.GetSize()[::-1]), indexing="ij")
    inside = (z / 0.6) ** 2 + (y / 0.4) ** 2 + (x / 0.5) ** 2 < 1
    zones = sitk.GetImageFromArray((inside * np.where(y > 0.1, 1, 2)).astype(np.uint8))
    zones.CopyInformation(scan.image)
    flags = scan.flags + ((Flag("uncertain", "It is unlike <b>any</b> atlas."),) if behaviour == "doubt" else ())
    known = load_library(library)
    gland, own_zones = zones != 0, None if behaviour == "no zones" else zones
    start = Start(Outline.of(gland, own_zones), likelihood=quantized(sitk.Cast(gland, sitk.sitkFloat32)))
    result = Result(
        scan,
        gland,
        own_zones,
        Quality(
            0.6 if flags else 0.9, bool(flags), flags, (5, 14), 2, (0.9 * volume_ml(zones), 1.2 * volume_ml(zones))
        ),
        {(atlases or [known.atlases[0].id])[0]: 1.0},
        psl.Parameters(**parameters),
        {"name": known.name, "atlases": len(known.atlases), "fingerprint": known.fingerprint},
        {},
        history=History.starting(start),
    )
    if prior:
        result = psl.with_prior(result, prior, same_patient)
    return psl.refine(result, seed_curves) if seed_curves else result


def validate_library(source, progress):
    behave(progress)
    return [
        validation.Check(a.id, 0.9 if a.is_template else 0.5, not a.is_template) for a in load_library(source).atlases
    ]


def warm_up(library, progress):
    CONTROL.with_suffix(".warm").write_text(f"{os.getpid()} {library}")


def forbid(event, arguments):
    """Nothing can be made in a folder named "forbidden", though os.access allows it, as with Windows's permissions."""
    if event in ("open", "os.mkdir") and os.path.dirname(str(arguments[0])).endswith("forbidden"):  # noqa: PTH120
        raise PermissionError(errno.EACCES, "Permission denied")


sys.addaudithook(forbid)
jobs.warm_up, tuning.UPDATES = warm_up, 1
psl.segment, psl.validate_library = segment, validate_library
