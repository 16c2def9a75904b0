import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from ProstateSegmentationLib import __version__, cli
from ProstateSegmentationLib._shared.files import replacing


def execute(function):
    parser, subparsers = cli.new_parser()
    subparsers.add_parser("try").set_defaults(run=lambda arguments: function())
    return cli.execute(parser, ["try"])


def test_the_version_is_printed(command):
    assert command("--version") == (0, f"prostate-seg {__version__}\n", "")


@pytest.mark.parametrize(
    "words", ["", "demo", "segment", "measure", "batch", "contour", "evaluate", "library", "library build"]
)
def test_every_command_has_help_that_any_console_can_print(command, words):
    status, out, _ = command(*words.split(), "--help")
    assert status == 0 and out.startswith(f"usage: prostate-seg {words}") and out.isascii()


@pytest.mark.parametrize("words", ["", "segmnet", "segment scan.nii", "library", "batch a -o b --jobs two"])
def test_a_usage_error_is_one_sentence_that_points_to_the_help(refusal, words):
    assert "--help" in refusal(*words.split())


def test_start_up_loads_nothing_heavy_and_asks_for_one_thread():
    script = (
        "import os, sys; from ProstateSegmentationLib import cli; cli.main(['--version']);"
        "print(os.environ['OPENBLAS_NUM_THREADS'], os.environ['OMP_NUM_THREADS'],"
        "*{'numpy', 'SimpleITK', 'tqdm'} & set(sys.modules))"
    )
    environment = {k: v for k, v in os.environ.items() if k != "OPENBLAS_NUM_THREADS"} | {"OMP_NUM_THREADS": "3"}
    out = subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=Path(__file__).parents[2])
    assert out.splitlines()[-1] == b"1 3"


def test_termination_while_writing_keeps_the_earlier_file_and_leaves_nothing_else(tmp_path, capsys):
    (tmp_path / "gland").write_text("earlier")

    def write():
        with replacing(tmp_path / "gland") as scratch:
            scratch.write_text("half")
            signal.raise_signal(signal.SIGTERM)

    before = signal.getsignal(signal.SIGTERM)
    assert execute(write) == 143
    assert capsys.readouterr().err == "Stopped before the end.\n"
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
    assert signal.getsignal(signal.SIGTERM) == before


@pytest.mark.parametrize(
    ("error", "status", "cause"),
    [
        (KeyboardInterrupt(), 130, "Stopped"),
        (MemoryError(), 1, "out of memory"),
        (OSError(errno.ENOSPC, "No space left", "a.nii"), 1, "a.nii (No space left)"),
    ],
)
def test_trouble_with_the_machine_is_a_sentence_not_a_traceback(capsys, error, status, cause):
    def fail():
        raise error

    assert execute(fail) == status
    assert cause in capsys.readouterr().err
