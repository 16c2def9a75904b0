"""Slicer runs this with a function's name and a folder. An exception, a logged error or a hang fails it."""

import faulthandler
import os
import sys
import tempfile
import traceback
from importlib import import_module
from pathlib import Path

import qt
import slicer

#: The event loop may stand still for this long, which is generous so that a busy machine passes.
HANG_S = 180
PASSED = "The scenario passed."


def main(name, parent):
    from Testing.slicer_app.user import User

    parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="run-", dir=parent))
    # Add to my library writes into the home folder.
    os.environ["HOME"] = os.environ["USERPROFILE"] = str(folder)
    # Slicer passes its error stream through a thread, which may not get to print the stack before the process ends.
    stack = (parent / "hang.log").open("w")
    heartbeat = qt.QTimer()
    heartbeat.connect("timeout()", lambda: faulthandler.dump_traceback_later(HANG_S, exit=True, file=stack))
    heartbeat.start(500)
    user = None
    try:
        user = User(folder)
        module, _, function = name.rpartition(".")
        getattr(import_module(f"Testing.slicer_app.{module}"), function)(user)
        user.wait()
    except Exception:
        traceback.print_exc(file=sys.__stderr__)
        if user:
            print(user.describe(), f"See {user.screenshot('failure')}", sep="\n", file=sys.__stderr__, flush=True)
        slicer.util.exit(1)
    else:
        print(PASSED, file=sys.__stdout__, flush=True)
        slicer.util.exit(0)


if __name__ == "__main__":
    sys.path.append(str(Path(sys.argv[0]).resolve().parents[2]))
    # Slicer shows its window only after this script has returned.
    qt.QTimer.singleShot(0, lambda: main(sys.argv[-2], Path(sys.argv[-1])))
