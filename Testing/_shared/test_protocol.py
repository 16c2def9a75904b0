import subprocess
import sys
import time
from contextlib import suppress

from ProstateSegmentationLib._shared import protocol


def miss_the_signal_and_write(path):
    with suppress(BaseException):
        protocol.report("Waiting", 0)
        for _ in range(3000):
            time.sleep(0.01)
    protocol.report("Saving", 1)
    path.touch()


def test_a_cancelled_call_that_misses_the_signal_stops_at_its_next_report(tmp_path):
    call = protocol.request("Testing._shared.test_protocol:miss_the_signal_and_write", tmp_path / "saved")
    with subprocess.Popen(
        [sys.executable, *protocol.ARGUMENTS], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        child.stdin.write(protocol.greeting(sys.path) + call)
        child.stdin.flush()
        assert any(protocol.read(line)[0] == "progress" for line in child.stdout)
        child.stdin.close()
        child.wait(30)
    assert not (tmp_path / "saved").exists()
