"""Wall time and peak memory of a whole command."""

import compileall
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import psutil

PACKAGE = "ProstateSegmentationLib"
COMMAND = [sys.executable, "-m", PACKAGE]


def installed(checkout, folder):
    """A compiled copy of a checkout's package, as pip would leave it."""
    shutil.copytree(checkout / PACKAGE, folder / PACKAGE)
    compileall.compile_dir(folder, quiet=1)
    return folder


def _resident_bytes(pid):
    """The resident memory of a process and its descendants. Shared pages count once in each."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        for each in (process, *process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += each.memory_info().rss
    return total


def measured(command):
    """Seconds and peak MB. A failure ends the benchmark with the command's own words."""
    with tempfile.TemporaryFile("w+") as log:
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen([str(word) for word in command], stdout=log, stderr=subprocess.STDOUT)
        with ThreadPoolExecutor(1) as pool:
            ended = pool.submit(lambda: (process.wait(), time.perf_counter()))
            while wait([ended], 0.05).not_done:
                peak = max(peak, _resident_bytes(process.pid))
        seconds = ended.result()[1] - start
        log.seek(0)
        if process.returncode:
            sys.exit(log.read())
    return seconds, peak / 1e6
