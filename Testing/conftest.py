import os

# The pipeline runs its own threads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.data.phantom import make_phantom


@pytest.fixture(scope="session")
def phantom():
    return make_phantom()


@pytest.fixture(scope="session")
def phantom_result(phantom):
    return psl.segment(phantom.image)
