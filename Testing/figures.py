"""Synthetic images of the second paper's experiments: noisy shapes, and a speckled egg."""

import numpy as np
from scipy import ndimage

SHAPES = ("rhombus", "ellipse", "circle")


def outline(kind, random, size=128):
    """A shape of random size, place and tilt near the middle of a square image."""
    y, x = np.indices((size, size)) / size - random.uniform(0.46, 0.54, (2, 1, 1))
    angle, scale = random.uniform(-0.3, 0.3), random.uniform(0.9, 1.1)
    u, v = (x * np.cos(angle) + y * np.sin(angle)) / scale, (y * np.cos(angle) - x * np.sin(angle)) / scale
    return {
        "rhombus": np.abs(u) / 0.34 + np.abs(v) / 0.25,
        "ellipse": np.hypot(u / 0.3, v / 0.19),
        "circle": np.hypot(u, v) / 0.25,
        "egg": np.hypot(u / 0.3, v / (0.21 + 0.15 * np.clip(u, -0.3, 0.3))),
    }[kind] < 1


def noisy(mask, random):
    """Contrast 1, with Gaussian noise of half that."""
    return (mask + random.normal(0, 0.5, mask.shape)).astype(np.float32)


def speckled(mask, random):
    """A dark body in ultrasound: the envelope of blurred random scatterers, fading with depth, log-compressed."""
    tissue = np.exp(4 * ndimage.gaussian_filter(random.normal(size=mask.shape), 6))
    echo = np.where(mask, 0.4, 1) * tissue * np.linspace(1, 0.5, len(mask))[:, None]
    real, imaginary = (ndimage.gaussian_filter(echo * random.normal(size=mask.shape), (0.8, 1.6)) for _ in range(2))
    return np.log1p(30 * np.hypot(real, imaginary)).astype(np.float32)


def disc(size=128, radius=0.17):
    """A start in the middle of the image."""
    return np.hypot(*(np.indices((size, size)) / size - 0.5)) < radius
