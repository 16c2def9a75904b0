"""The PSA as the user has typed it. It belongs to the volume, and each of its results takes it over."""

from ProstateSegmentationLib.result.psa import check_psa

from . import attributes
from .attributes import Node


def text(volume: Node) -> str:
    return attributes.text(volume, "psa")


def set_text(volume: Node, typed: str) -> None:
    attributes.set_text(volume, "psa", typed.strip())


def ng_per_ml(volume: Node) -> float | None:
    """None if nothing is typed. Text that is no PSA is refused."""
    return check_psa(text(volume) or None)
