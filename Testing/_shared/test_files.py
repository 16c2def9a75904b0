import errno

import pytest

from ProstateSegmentationLib import InputError
from ProstateSegmentationLib._shared.files import replacing


@pytest.mark.parametrize(
    ("failure", "seen"),
    [(OSError(errno.ENOSPC, "No space left"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_keeps_the_earlier_file_and_leaves_nothing_else(tmp_path, failure, seen):
    path = tmp_path / "kept.txt"
    path.write_text("earlier")
    with pytest.raises(seen), replacing(path) as scratch:
        scratch.write_text("half")
        raise failure
    assert path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [path]
