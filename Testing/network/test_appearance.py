import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from ProstateSegmentationLib.imaging.intensity import normalise
from ProstateSegmentationLib.measurement.metrics import dice
from ProstateSegmentationLib.network.appearance import Network
from ProstateSegmentationLib.network.architecture import STEPS, encode, fold, unfold
from ProstateSegmentationLib.network.layers import convolve
from ProstateSegmentationLib.network.simulation import Subject, simulate

SPACING_MM = np.array([3.5, 1.25, 1.25])
NO_TORCH = "training needs PyTorch, which is optional"


@pytest.fixture(scope="module")
def subject(phantom):
    image, zones = (sitk.GetArrayFromImage(part) for part in (phantom.image, phantom.zones))
    return Subject.of(image.astype(np.float32), zones > 0, zones == 2, np.array(phantom.image.GetSpacing()[::-1]))


def test_convolution_agrees_with_scipy():
    rng = np.random.default_rng(0)
    x, kernel = rng.random((3, 4, 5, 2)), rng.random((3, 3, 3, 2, 2))
    for out in range(2):
        expected = sum(ndimage.correlate(x[..., c], kernel[..., c, out], mode="constant") for c in range(2))
        np.testing.assert_allclose(convolve(x, kernel)[..., out], expected)


def test_unfolding_undoes_folding():
    volume = np.random.default_rng(0).random((2, 4, 6, 3))
    np.testing.assert_array_equal(unfold(fold(volume)), volume)


def test_simulated_scans_repeat_with_their_seed_and_have_shares_that_sum_to_one(subject):
    images = []
    for seed in (0, 1, 2, 3, 4, 5, 0):
        image, valid, shares = simulate(subject, (12, 48, 48), SPACING_MM, np.random.default_rng(seed))
        assert np.isfinite(image).all() and valid.any() and shares.min() > -1e-5
        np.testing.assert_allclose(shares.sum(axis=-1), 1, atol=1e-5)
        images.append(image)
    assert np.array_equal(images[0], images[-1]) and not np.array_equal(images[0], images[1])


def test_numpy_predicts_what_pytorch_does():
    torch = pytest.importorskip("torch", reason=NO_TORCH)
    from ProstateSegmentationLib.network.training import _Network

    torch.manual_seed(0)
    network, image, valid = _Network(), np.random.default_rng(0).random((8, 32, 48)), np.ones((8, 32, 48), bool)
    batch = torch.from_numpy(encode(image, valid)[None])
    with torch.no_grad():
        for norm in network.norms.values():
            norm.momentum = 1
        network(batch)
        shares = torch.from_numpy(unfold(network.eval()(batch)[0].numpy())).softmax(-1).numpy()
    found = Network(network.arrays(), STEPS).predict(image)
    assert found.std() > 0.05
    np.testing.assert_allclose(found, np.stack([1 - shares[..., 0], shares[..., 2]], axis=-1), atol=0.01)


@pytest.mark.slow
def test_a_short_training_learns_to_find_the_gland(subject, monkeypatch):
    pytest.importorskip("torch", reason=NO_TORCH)
    from ProstateSegmentationLib.network import training

    monkeypatch.setattr(training, "_PATCHES", ((12, 48, 48),))
    model = Network(training.train([subject], 130), STEPS)
    scores = []
    for seed in range(5):
        image, valid, shares = simulate(subject, (12, 48, 48), SPACING_MM, np.random.default_rng(100 + seed))
        scores.append(dice(model.predict(normalise(image, SPACING_MM, valid))[valid, 0] > 0.5, shares[valid, 0] < 0.5))
    assert np.median(scores) > 0.7
