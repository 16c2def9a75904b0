"""How soon `prostate-seg listen` has a study's results in the PACS, and its memory over many studies.

python -m Testing.benchmarks.listen [--studies 200] [--synthetic]

DCMTK's storescu sends copies of the real six-series study, each as a new patient's, and Orthanc is the PACS. With
--synthetic, or without the real scans, it is a small synthetic T2. Run it on an idle machine.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import psutil
from pydicom import dcmread
from pydicom.uid import generate_uid

from Testing.benchmarks.table import print_header, print_row
from Testing.dicom_tools import running_orthanc
from Testing.node.command import listening
from Testing.node.peers import LOOPBACK, new_study, reserved_port
from Testing.real_scans import DATA

STUDY = DATA / "dicom/study"
QUIET_S = 0.5


def write_copy(datasets, folder):
    folder.mkdir()
    patient, study = generate_uid(), generate_uid()
    for number, dataset in enumerate(datasets):
        dataset.PatientID, dataset.StudyInstanceUID = patient, study
        dataset.save_as(folder / f"{number}.dcm")


def resident_mb(process):
    """Of the node, and of its workers."""
    node = psutil.Process(process.pid)
    return node.memory_info().rss / 1e6, sum(child.memory_info().rss for child in node.children()) / 1e6


def measure(source, count, folder):
    """For each study: the seconds from the end of its quiet period to the PACS's last confirmation, and the memory."""
    datasets = [dcmread(path) for path in sorted(source.rglob("*")) if path.is_file()]
    with reserved_port() as holder:
        port = holder.getsockname()[1]
    (folder / "orthanc").mkdir()
    options = (f"--quiet-seconds={QUIET_S}", f"--send=ORTHANC@{LOOPBACK}:{port}")
    with (
        running_orthanc(folder / "orthanc", port=port, callers=["PROSTATE"]),
        listening(folder / "node", *options) as node,
    ):
        for number in range(1, count + 1):
            write_copy(datasets, folder / "copy")
            node.receive([folder / "copy"])
            arrived = time.perf_counter()
            node.until("sent the automatic result", number)
            yield time.perf_counter() - arrived - QUIET_S, *resident_mb(node.process)
            shutil.rmtree(folder / "copy")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=5)
    parser.add_argument("--synthetic", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        is_real = STUDY.is_dir() and not arguments.synthetic
        source = STUDY if is_real else new_study(folder / "synthetic")[0].parent
        rows = list(measure(source, arguments.studies, folder))
    print_header("Studies", "Seconds after the quiet period, median", "Most", "Node, MB", "Workers, MB")
    ends = sorted({1, *(max(1, len(rows) * quarter // 4) for quarter in (1, 2, 3, 4))})
    for start, end in zip([0, *ends], ends, strict=False):
        seconds = [row[0] for row in rows[start:end]]
        megabytes = (f"{value:.0f}" for value in rows[end - 1][1:])
        print_row(f"{start + 1} to {end}", f"{statistics.median(seconds):.1f}", f"{max(seconds):.1f}", *megabytes)


if __name__ == "__main__":
    main()
