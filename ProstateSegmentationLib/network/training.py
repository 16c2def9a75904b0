"""Training the appearance model on simulated variants of labelled scans. Needs PyTorch."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .._shared.arrays import Array
from ..imaging.grid import IN_PLANE_MM
from ..imaging.intensity import normalise
from .architecture import CLASSES, LAYERS, STEPS, encode, fold, forward, orthogonalised
from .simulation import Subject, simulate

# Patches of several shapes keep the network from relying on the distance to a patch's edge.
_PATCHES = ((16, 80, 80), (20, 80, 64), (24, 64, 64), (12, 96, 80))
_BATCH = 2
_KERNEL_RATE, _OTHER_RATE, _DECAY, _MOMENTUM = 0.012, 0.004, 0.03, 0.9


class _Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convolutions = nn.ModuleDict(
            {
                name: nn.Conv3d(inputs, outputs, kernel, padding="same", bias=name == "head")
                for name, (kernel, inputs, outputs) in LAYERS.items()
            }
        )
        self.norms = nn.ModuleDict(
            {name: nn.BatchNorm3d(outputs, momentum=0.02) for name, (_, _, outputs) in LAYERS.items() if name != "head"}
        )

    def _layer(self, name: str, x: Tensor) -> Tensor:
        x = self.convolutions[name](x)
        return x if name == "head" else functional.relu(self.norms[name](x), inplace=True)

    def forward(self, x: Tensor) -> Tensor:
        """Logits for a channels-last batch."""
        logits = forward(
            STEPS,
            x.permute(0, 4, 1, 2, 3),
            self._layer,
            lambda x, factors: functional.max_pool3d(x, list(factors)),
            lambda coarse, fine: functional.interpolate(coarse, fine.shape[2:]) + fine,
        )
        return logits.permute(0, 2, 3, 4, 1)

    def arrays(self) -> dict[str, Array]:
        """Kernels (z, y, x, in, out) and biases, with each batch normalisation folded in."""
        self.eval()
        weights = {}
        for name, layer in self.convolutions.items():
            if name != "head":
                layer = nn.utils.fuse_conv_bn_eval(layer, self.norms[name])  # type: ignore[type-var, arg-type]
            state = layer.state_dict()
            weights[f"{name}.kernel"] = state["weight"].permute(2, 3, 4, 1, 0).contiguous().half().numpy()
            weights[f"{name}.bias"] = state["bias"].half().numpy()
        return weights


def _batch(subjects: Sequence[Subject], rng: np.random.Generator) -> list[Tensor]:
    shape = _PATCHES[rng.integers(len(_PATCHES))]
    examples = []
    for index in rng.integers(len(subjects), size=_BATCH):
        spacing_mm = np.array([rng.uniform(2.6, 4.2), IN_PLANE_MM, IN_PLANE_MM])
        image, valid, shares = simulate(subjects[index], shape, spacing_mm, rng)
        examples.append((encode(normalise(image, spacing_mm, valid), valid), fold(shares * valid[..., None])))
    return [torch.from_numpy(np.stack(part)) for part in zip(*examples, strict=True)]


def _loss(logits: Tensor, shares: Tensor) -> Tensor:
    """Cross entropy plus soft Dice of the gland and its zones. Voxels whose shares are all zero do not count."""
    logits, shares = (x.reshape(_BATCH, -1, CLASSES).permute(2, 0, 1).contiguous() for x in (logits, shares))
    logs, valid = logits.log_softmax(0), shares.sum(0)
    found = logs[1:].exp() * valid

    def dice(a: Tensor, b: Tensor) -> Tensor:
        return ((2 * (a * b).sum(-1) + 300) / ((a + b).sum(-1) + 300)).mean()

    entropy = -(logs * shares).sum() / valid.sum()
    return 2 * entropy - dice(found.sum(0), shares[1:].sum(0)) - 0.5 * dice(found, shares[1:])


def train(
    subjects: Sequence[Subject], steps: int, progress: Callable[[float], None] | None = None, seed: int = 0
) -> dict[str, Array]:
    """Train one network.

    Parameters
    ----------
    subjects
        The labelled scans.
    steps
        How many updates, each on two simulated patches.
    progress
        Receives the share done.
    seed
        The same seed gives the same weights on one kind of processor.

    Returns
    -------
    Each layer's kernel and bias, for a `Network` of the architecture `STEPS`.
    """
    # One thread gives the same weights on any number of cores.
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    network = _Network().to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    kernels = [layer.weight for name, layer in network.convolutions.items() if name != "head"]
    velocities = [torch.zeros_like(kernel) for kernel in kernels]
    others = torch.optim.Adam([p for p in network.parameters() if all(p is not kernel for kernel in kernels)])
    for step in range(steps):
        rate = min((step + 1) / 30, 1, 1.4 * (1 - step / steps) + 0.01)
        inputs, shares = _batch(subjects, rng)
        network.zero_grad()
        _loss(network(inputs), shares).backward()
        others.param_groups[0]["lr"] = rate * _OTHER_RATE
        others.step()
        with torch.no_grad():
            for kernel, velocity in zip(kernels, velocities, strict=True):
                velocity.mul_(_MOMENTUM).add_(kernel.grad)
                ahead = (kernel.grad + _MOMENTUM * velocity).flatten(1)
                update = orthogonalised(ahead / (ahead.norm() + 1e-7)).reshape(kernel.shape)
                kernel.mul_(1 - rate * _KERNEL_RATE * _DECAY).sub_(update, alpha=rate * _KERNEL_RATE)
        if progress:
            progress((step + 1) / steps)
    return dict(network.arrays())
