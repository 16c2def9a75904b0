import numpy as np
import pytest

import ProstateSegmentationLib as psl
from Testing.shapes import result_of
from Testing.visits import ball, centre_of, later_visit


@pytest.fixture(scope="package")
def prior(phantom):
    """Approved, with a PSA and two lesions."""
    centre_lps = centre_of(phantom.gland)
    lesions = {
        "Left": ball(phantom.gland, np.add(centre_lps, (13, 9, 0)), 5),
        "Right": ball(phantom.gland, np.add(centre_lps, (-9, -6, 4)), 5),
    }
    return psl.approve(psl.with_psa(psl.with_lesions(result_of(phantom.zones, phantom.image), lesions, [4, 3]), 5))


@pytest.fixture(scope="package")
def visit(phantom):
    return later_visit(phantom.image, phantom.zones, growth=1.18)


@pytest.fixture(scope="package")
def today(visit, prior):
    return psl.segment(visit.image, prior=prior)
