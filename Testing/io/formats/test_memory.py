import sys

import pytest
import SimpleITK as sitk

from Testing.images import saved, small_scan
from Testing.processes import python_child

READER = """
import resource, sys
from pathlib import Path
from ProstateSegmentationLib.io.formats import read_file
read_file(Path(sys.argv.pop(1)))  # The first read sets up libraries that abort when they cannot.
used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 20_000_000, -1))
for path in sys.argv[1:]:
    try:
        read_file(Path(path))
    except Exception as error:
        print(type(error).__name__)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on memory")
def test_too_little_memory_is_not_taken_for_damage(tmp_path):
    image = sitk.Image([400, 400, 250], sitk.sitkUInt8)
    kinds = [(kind, compress) for kind in (".nrrd", ".mha") for compress in (False, True)] + [(".nii.gz", True)]
    paths = [saved(image, tmp_path / f"{compress}{kind}", compress) for kind, compress in kinds]
    with python_child(READER, saved(small_scan(), tmp_path / "small.nii"), *paths) as child:
        assert child.communicate()[0].split() == ["MemoryError"] * len(paths)
