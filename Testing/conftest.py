import os

# The pipeline runs its own threads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import HealthCheck, settings

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.data.phantom import make_phantom

# No test may depend on how fast or busy the machine is.
settings.register_profile("untimed", deadline=None, derandomize=True, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("untimed")


@pytest.fixture(scope="session")
def phantom():
    return make_phantom()


@pytest.fixture(scope="session")
def phantom_result(phantom):
    return psl.segment(phantom.image)
