"""The child process: `PythonSlicer main.py IMPORT_FOLDER...`.

Each line of standard input names a private folder that holds a request. Progress goes to standard output, and the
reply into the folder. Slicer cancels by deleting the folder, and by SIGTERM where there is one. The process ends when
its input is closed.
"""

import json
import os
import pickle
import shutil
import signal
import sys
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn


class Abandoned(BaseException):
    """Nobody waits for the reply. Not an Exception, so that no handler in the library mistakes it for a failure."""


def abandon(*_: object) -> NoReturn:
    raise Abandoned


def tell(*message: object) -> None:
    from ProstateSegmentationSlicer.background.exchange import PREFIX

    try:
        print(f"\n{PREFIX}{json.dumps(message)}", flush=True)
    except OSError as error:
        raise Abandoned from error


def answer(folder: Path) -> tuple[str, Any]:
    """("done", value), ("missing", module name), or ("refused" or "failed", sentence)."""
    from ProstateSegmentationLib.errors import InputError
    from ProstateSegmentationSlicer.background.exchange import REQUEST

    def progress(stage: str, done: float) -> None:
        if not folder.is_dir():
            raise Abandoned
        tell("progress", stage, float(done))

    try:
        job, arguments = pickle.loads((folder / REQUEST).read_bytes())
        (folder / REQUEST).unlink()
        from ProstateSegmentationSlicer.background import jobs

        return "done", getattr(jobs, job)(progress=progress, **arguments)
    except Exception as error:
        for cause in (error, error.__cause__):
            if isinstance(cause, ModuleNotFoundError) and cause.name:
                return "missing", cause.name.partition(".")[0]
        if isinstance(error, InputError):
            return "refused", str(error)
        if isinstance(error, MemoryError):
            return "failed", "The computer ran out of memory; close other programs and try again."
        traceback.print_exc()
        return "failed", f"The work failed ({type(error).__name__}: {error}); Slicer's error log has the details."


def serve() -> None:
    sys.path[:1] = sys.argv[1:]
    # As in the command line: the pipeline runs its own threads.
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    if sys.platform != "win32" and os.getpgrp() != os.getpid():
        os.setpgid(0, 0)
    signal.signal(signal.SIGTERM, abandon)
    from ProstateSegmentationSlicer.background.exchange import REPLY

    with suppress(Abandoned):
        for line in sys.stdin:
            folder = Path(json.loads(line))
            # Slicer deletes this folder even after a kill, and with it any copy of a scan.
            tempfile.tempdir = str(folder)
            try:
                tell("process", os.getpid())
                (folder / REPLY).write_bytes(pickle.dumps(answer(folder)))
                tell("reply")
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise


if __name__ == "__main__":
    serve()
