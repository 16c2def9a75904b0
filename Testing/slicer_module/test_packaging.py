"""What CMake puts into the extension's package."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from Testing.slicer_app.launch import scenarios

CHECKOUT = Path(__file__).resolve().parents[2]
SELF_TEST = """
import sys
from pathlib import Path
from Testing.slicer_host import application
sys.path[:] = [folder for folder in sys.path if Path(folder).resolve() != application.CHECKOUT]
application.start(views=False)
module = application.load_module(Path(sys.argv[1]))
assert not {"SimpleITK", "scipy.ndimage"} & sys.modules.keys(), "loading the module would slow Slicer's start"
module.ProstateSegmentationTest().runTest()
assert not application.swallowed, application.swallowed
print(sys.modules["ProstateSegmentationLib"].__file__)
"""


def files_in(folder):
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path.as_posix() for path in found if not any(part.startswith((".", "__pycache__")) for part in path.parts)}


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    if not shutil.which("cmake"):
        pytest.skip("packaging needs cmake")
    build, slicer = tmp_path_factory.mktemp("build"), CHECKOUT / "Testing" / "slicer_host" / "cmake"
    subprocess.run(["cmake", "-S", CHECKOUT, "-B", build, f"-DSlicer_DIR={slicer}"], check=True)
    subprocess.run(["cmake", "--install", build, "--prefix", build / "installed"], check=True)
    return build / "installed" / "qt-scripted-modules"


def test_every_file_of_the_library_and_the_module_is_packaged(package):
    library = {f"ProstateSegmentationLib/{name}" for name in files_in(CHECKOUT / "ProstateSegmentationLib")}
    module = files_in(CHECKOUT / "ProstateSegmentation") - {"CMakeLists.txt"}
    assert {path.relative_to(package).as_posix() for path in package.rglob("*") if path.is_file()} == {
        *library,
        *module,
        "Resources/prostate_seg.py",
    }
    assert "ProstateSegmentationLib/atlas/builtin.atlas" in library
    assert "Resources/Icons/ProstateSegmentation.png" in module
    assert [path.name for path in package.glob("*.py")] == ["ProstateSegmentation.py"], "Slicer tries each as a module"


@pytest.mark.slow
def test_the_package_passes_its_self_test_without_the_checkout_under_any_path(host, package, tmp_path):
    copy = shutil.copytree(package, tmp_path / "Простата 前列腺")
    done = subprocess.run([sys.executable, "-c", SELF_TEST, copy], cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert Path(done.stdout.strip()).is_relative_to(copy)


def test_ctest_runs_every_scenario_in_the_application(tmp_path):
    if not shutil.which("cmake"):
        pytest.skip("packaging needs cmake")
    options = [f"-DSlicer_DIR={CHECKOUT / 'Testing' / 'slicer_host' / 'cmake'}", "-DBUILD_TESTING=ON"]
    subprocess.run(["cmake", "-S", CHECKOUT, "-B", tmp_path, *options], check=True)
    listed = subprocess.run(["ctest", "--show-only=json-v1"], cwd=tmp_path, check=True, capture_output=True).stdout
    commands = [test["command"] for test in json.loads(listed)["tests"]]
    assert sorted(command[-2] for command in commands) == sorted(f"scenarios.{name}" for name in scenarios())
    assert len(commands) >= 5


def test_the_catalogue_entry_and_the_pictures_that_it_names_are_there():
    entry, text = (
        json.loads((CHECKOUT / "ProstateSegmentation.json").read_text()),
        (CHECKOUT / "CMakeLists.txt").read_text(),
    )
    assert {"$schema", "category", "scm_url"} <= entry.keys()
    assert f'EXTENSION_HOMEPAGE "{entry["scm_url"].removesuffix(".git")}"' in text
    pictures = re.findall(r"Resources/\S+\.png", text + (CHECKOUT / "docs" / "tutorial.md").read_text("utf-8"))
    assert len(pictures) >= 2 and all((CHECKOUT / picture).is_file() for picture in pictures)
