"""`prostate-seg listen` as a process of its own, and DCMTK's storescu as the scanner."""

import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

from Testing.dicom_tools import program
from Testing.node.peers import LOOPBACK, eventually


class Listener:
    def __init__(self, process):
        self.process, self.log = process, []
        self._reader = threading.Thread(target=lambda: [self.log.append(line) for line in process.stderr])
        self._reader.start()

    def lines(self, pattern):
        return [line for line in self.log if re.search(pattern, line)]

    def until(self, pattern, count=1):
        """Wait for so many lines of the log that match, and return them."""

        def has_them():
            assert self._reader.is_alive() or len(self.lines(pattern)) >= count, "".join(self.log)
            return len(self.lines(pattern)) >= count

        eventually(has_them)
        return self.lines(pattern)

    def storescu(self, *paths):
        """Start sending files, or the files under folders."""
        port = re.search(r":(\d+)\.$", self.until("Listening as")[0])[1]
        options = ["-v", "--required", "+sd", "+r", "-aet", "MR1", "-aec", "PROSTATE", LOOPBACK, port]
        command = [program("storescu"), *options, *map(str, paths)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def receive(self, *senders):
        """Have several senders each send a list of paths at once, and wait for their success."""
        for sender in [self.storescu(*paths) for paths in senders]:
            said = sender.communicate()[0]
            assert sender.returncode == 0, said

    def kill(self):
        self.process.kill()
        self.process.wait()
        self._reader.join()


@contextmanager
def listening(output, *options):
    """A node on a free port, killed after the block."""
    command = [sys.executable, "-m", "ProstateSegmentationLib", "listen", "-o", output, "--port=0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=Path(__file__).parents[2]) as process:
        listener = Listener(process)
        try:
            listener.until("Listening as")
            yield listener
        finally:
            listener.kill()
