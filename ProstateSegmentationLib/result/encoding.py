"""Between a case's dataclasses and plain JSON values.

The fields' names and annotations are the stored format. A new field needs a default, and renaming or removing one
needs a migration. A field with ``metadata={"stored": False}`` is left out.
"""

from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np
import SimpleITK as sitk

from ..imaging.compressed import CompressedImage
from ..imaging.geometry import Geometry
from ..parameters import Parameters

_annotations = cache(get_type_hints)


def encode(value: Any, image_as: Callable[[sitk.Image], Any] = CompressedImage.of) -> Any:
    """Plain JSON values for a dataclass, named tuple, collection, array or image.

    Parameters
    ----------
    value
        What to encode.
    image_as
        What stands for each SimpleITK image in it.
    """
    if isinstance(value, sitk.Image):
        return encode(image_as(value))
    if isinstance(value, Parameters):
        return value.as_dict()
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, bytes):
        return b64encode(value).decode()
    if is_dataclass(value):
        value = {one.name: getattr(value, one.name) for one in fields(value) if one.metadata.get("stored", True)}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {key: encode(item, image_as) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [encode(item, image_as) for item in value]
    return value


def decode(kind: Any, plain: Any, grid: Geometry) -> Any:
    """The reverse of `encode`.

    Parameters
    ----------
    kind
        The annotation of what was encoded.
    plain
        What `encode` gave.
    grid
        The scan's. Images that lie on it get its exact digits.
    """
    origin, arguments = get_origin(kind), get_args(kind)
    if plain is None:
        return None
    if origin in (Union, UnionType):
        (only,) = set(arguments) - {NoneType}
        return decode(only, plain, grid)
    if origin is tuple:
        kinds = [arguments[0]] * len(plain) if arguments[-1] is ... else arguments
        return tuple(decode(one, item, grid) for one, item in zip(kinds, plain, strict=True))
    if origin in (dict, Mapping):
        return {key: decode(arguments[1], item, grid) for key, item in plain.items()}
    if kind is bytes:
        return b64decode(plain)
    if kind is Parameters:
        return Parameters(**plain)
    if kind is sitk.Image:
        return decode(CompressedImage, plain, grid).image()
    if kind is CompressedImage:
        return CompressedImage(**decode_fields(kind, plain, grid)).placed_on(grid)
    if hasattr(kind, "__dataclass_fields__") or hasattr(kind, "_fields"):
        return kind(**decode_fields(kind, plain, grid))
    return plain


def decode_fields(kind: type, plain: Mapping[str, Any], grid: Geometry) -> dict[str, Any]:
    """The arguments that make a dataclass or named tuple again."""
    return {name: decode(_annotations(kind)[name], item, grid) for name, item in plain.items()}
