import numpy as np
import pytest

from ProstateSegmentationLib.atlas.library import load_library
from ProstateSegmentationLib.network.appearance import split
from ProstateSegmentationLib.network.architecture import CLASSES, forward
from ProstateSegmentationLib.network.gradients import gradients
from ProstateSegmentationLib.network.tuning import Example


def test_the_gradients_are_those_that_pytorch_finds_for_the_stated_loss():
    torch = pytest.importorskip("torch", reason="the reference is PyTorch, which is optional")
    functional, library, rng = torch.nn.functional, load_library(), np.random.default_rng(0)
    weights = {name: array.astype(np.float32) for name, array in split(library.models["appearance"])[0].items()}
    encoded = rng.standard_normal((8, 8, 16, 8), np.float32)
    example = Example(encoded, rng.random((8, 8, 16, 4), np.float32), rng.random((8, 8, 16, 4)) < 0.8)
    found = gradients(weights, library.architecture, encoded, example.slope)

    tensors = {name: torch.tensor(array, requires_grad=True) for name, array in weights.items()}

    def layer(name, x):
        x = functional.conv3d(x, tensors[f"{name}.kernel"].permute(4, 3, 0, 1, 2), tensors[f"{name}.bias"], 1, "same")
        return x if name == "head" else x.relu()

    logits = forward(
        library.architecture,
        torch.tensor(encoded).permute(3, 0, 1, 2)[None],
        layer,
        lambda x, factors: functional.max_pool3d(x, list(factors)),
        lambda coarse, fine: functional.interpolate(coarse, fine.shape[2:]) + fine,
    )
    logits = logits[0].permute(1, 2, 3, 0).reshape(-1, CLASSES)[example.valid.ravel()]
    odds, truth = logits[:, 1:].logsumexp(1) - logits[:, 0], torch.tensor(example.gland[example.valid])
    dice = (2 * odds.sigmoid() @ truth + 300) / ((odds.sigmoid() + truth).sum() + 300)
    (2 * functional.binary_cross_entropy_with_logits(odds, truth) - dice).backward()

    assert found.keys() == weights.keys()
    for name, tensor in tensors.items():
        expected = tensor.grad.numpy()
        np.testing.assert_allclose(found[name], expected, atol=2e-3 * np.abs(expected).max(), err_msg=name)
