"""DICOM Segmentation: a binary segment for the gland and one for each zone."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import highdicom
import numpy as np
from pydicom.sr.coding import Code

from ... import __version__
from ...structures import PRODUCT, SCHEME, Structure
from ..masks import structures
from ..result import Result
from .source import algorithm_type, new_series, quietly, read_source, save

_SERIES_NUMBER = 9001
_FAMILY = Code("123110", "DCM", "Artificial Intelligence")


@contextmanager
def _numpy_1_alias() -> Iterator[None]:
    """Lend `np.float_` to highdicom 0.22, the last release for the pydicom 2 of Slicer 5.10. NumPy 2 dropped it."""
    lent = highdicom.__version__.startswith("0.22.") and not hasattr(np, "float_")
    if lent:
        vars(np)["float_"] = np.float64
    try:
        yield
    finally:
        if lent:
            del vars(np)["float_"]


@quietly()
@_numpy_1_alias()
def write_dicom_seg(result: Result, path: Path) -> None:
    source, masks = read_source(result.scan), structures(result.gland, result.zones)
    for header in source.headers:
        if not header.get("SliceThickness"):
            # The source may leave it empty, but a segmentation must state it.
            header.SliceThickness = f"{source.slice_mm:.6g}"
    segmentation = highdicom.seg.Segmentation(
        source_images=source.headers,
        pixel_array=np.stack([source.planes(mask) for mask in masks.values()], axis=-1),
        segmentation_type="BINARY",
        segment_descriptions=[_description(n, structure, result) for n, structure in enumerate(masks, 1)],
        device_serial_number="0",
        content_label="PROSTATE",
        content_description="Research software, not a medical device",
        **new_series(result, _SERIES_NUMBER),
    )
    save(segmentation, path)


def _description(number: int, structure: Structure, result: Result) -> highdicom.seg.SegmentDescription:
    description = highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=structure.name,
        segmented_property_category=Code(structure.kind.code, SCHEME, structure.kind.meaning),
        segmented_property_type=Code(structure.code, SCHEME, structure.meaning),
        algorithm_type=algorithm_type(result),
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(PRODUCT, _FAMILY, __version__),
    )
    description.SegmentDescription = structure.description
    description.RecommendedDisplayCIELabValue = _cielab(structure.rgb)
    return description


def _cielab(rgb: tuple[int, int, int]) -> list[int]:
    """An sRGB colour in DICOM's 16-bit CIELab, about the D65 white that dcmqi and Slicer assume."""
    shade = np.array(rgb) / 255
    linear = np.where(shade > 0.04045, ((shade + 0.055) / 1.055) ** 2.4, shade / 12.92)
    to_xyz = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
    share = to_xyz @ linear / to_xyz.sum(axis=1)
    x, y, z = np.where(share > 0.008856, np.cbrt(share), 7.787 * share + 16 / 116)
    return [round((116 * y - 16) * 655.35), round((500 * (x - y) + 128) * 257), round((200 * (y - z) + 128) * 257)]
