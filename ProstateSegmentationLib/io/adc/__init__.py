"""The apparent diffusion coefficient: reading a map, checking that it is one, and aligning it to the T2."""

from .alignment import align_adc
from .map import Adc
from .reading import find_adc, read_adc

__all__ = ["Adc", "align_adc", "find_adc", "read_adc"]
