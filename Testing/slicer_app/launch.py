"""Starting a real Slicer on one scenario: python -m Testing.slicer_app.launch MODULE.FUNCTION FOLDER"""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

HERE = Path(__file__).resolve().parent
SLICER = os.environ.get("PROSTATE_SEG_SLICER", "")
needs_slicer = pytest.mark.skipif(not SLICER, reason="set PROSTATE_SEG_SLICER to the path of a Slicer to run in it")
#: Slicer ends itself when it hangs. This is for one that does not even start.
_LIMIT_S = 1500


def scenarios():
    """As "module.function". Only Slicer can import their files."""
    return [
        f"{path.stem}.{node.name}"
        for path in sorted((HERE / "scenarios").glob("*.py"))
        for node in ast.parse(path.read_text("utf-8")).body
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test_")
    ]


def run(function, folder):
    """Run a function below this package in a new Slicer, with a home of its own. Returns its exit code and output."""
    command = [SLICER, "--no-splash", "--disable-settings", "--ignore-slicerrc"]
    command += ["--additional-module-path", HERE.parents[1] / "ProstateSegmentation"]
    command += ["--python-script", HERE / "main.py", "--", function, folder]
    if shutil.which("xvfb-run"):
        command = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1920x1080x24 -dpi 96", *command]
    (home := Path(folder) / "home").mkdir(mode=0o700, parents=True, exist_ok=True)
    homes = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"), str(home))
    # Those of the test host, and of the Python that runs this.
    others = ("QT_QPA_PLATFORM", "VTK_DEFAULT_OPENGL_WINDOW", "PYTHONPATH")
    environment = {name: value for name, value in os.environ.items() if name not in others} | homes
    log, stack = Path(folder) / "slicer.log", Path(folder) / "hang.log"
    with log.open("wb") as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=subprocess.STDOUT)
        try:
            process.wait(_LIMIT_S)
        finally:
            if process.poll() is None:
                for one in (*psutil.Process(process.pid).children(recursive=True), process):
                    one.kill()
    return process.returncode, "".join(one.read_text("utf-8", "replace") for one in (log, stack) if one.exists())


if __name__ == "__main__":
    code, text = run(sys.argv[1], Path(sys.argv[2]).absolute())
    print(text)
    sys.exit(code)
