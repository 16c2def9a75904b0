"""Child interpreters, and marks for tests that need one kind of system."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

windows_only = pytest.mark.skipif(os.name != "nt", reason="only Windows behaves so")


def not_on_windows(reason):
    return pytest.mark.skipif(os.name == "nt", reason=reason)


@contextmanager
def python_child(code, *arguments):
    """Run code that can import the project, with pipes for text, and kill it after the block."""
    with subprocess.Popen(
        [sys.executable, "-u", "-c", code, *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        cwd=Path(__file__).parents[1],
    ) as child:
        try:
            yield child
        finally:
            child.kill()
