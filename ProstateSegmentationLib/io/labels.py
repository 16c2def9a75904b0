"""Reading labels and masks, and putting them on an image's grid."""

import re
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from .._shared.arrays import Array, bounding_box, fill_from_nearest
from .._shared.files import PathLike
from ..errors import InputError
from ..imaging.geometry import image_like, to_index, to_lps
from .reading import read_stored, source_name
from .stored import Stored

PERIPHERAL, TRANSITION = 1, 2
_MAX_VALUES = 64
#: The share of a label that must lie inside its image.
_MIN_INSIDE = 0.9
#: Real glands fill 0.82 or more of their ellipsoid, and peripheral zones 0.51 or less.
_MIN_SOLIDITY = 0.7
_FINDING = re.compile("lesion|tumou?r|cancer|nodule|urethra|pi-?rads", re.IGNORECASE)

# Whole segment names, in lower case with single spaces. "Prostate lesion" is none of them.
_ROLE_NAMES = {
    "gland": r"(whole |total |entire )?(prostate|prostata|gland|prostate gland)( whole)?|wg|wp",
    "pz": r"(prostate )?(pz|peripheral( zone)?)( of( the)? prostate)?",
    "tz": r"(prostate )?(tz|cg|cz|afm?s|transition(al)?( zone)?|central (gland|zone)|"
    r"(anterior )?fibromuscular stroma)( of( the)? prostate)?",
    "outside": r"background|rectum|rectal wall|(urinary )?bladder|seminal vesicles?|svs?|nvb|neurovascular bundles?|"
    r"penile bulb|femur|femoral heads?|body",
}


@dataclass(frozen=True)
class _Part:
    """One value of a label, or one segment of a Slicer segmentation."""

    layer: int
    value: int
    name: str = ""

    def __str__(self) -> str:
        return f"{self.value} '{self.name}'" if self.name else str(self.value)


def parse_meaning(meaning: str) -> dict[str, list[str]]:
    """``"pz=1,tz=2+3"`` as the values or segment names of each role."""
    roles: dict[str, list[str]] = {}
    for term in meaning.split(","):
        role, _, values = term.partition("=")
        roles.setdefault(role.strip().lower(), []).extend(value.strip() for value in values.split("+"))
    if (
        not roles.keys() <= {"gland", "pz", "tz"}
        or ("gland" not in roles and len(roles) < 2)
        or any(value in ("", "0") for values in roles.values() for value in values)
        or set(roles.get("pz", ())) & set(roles.get("tz", ()))
    ):
        raise InputError(f"Cannot understand --labels '{meaning}'; write it like pz=1,tz=2 or gland=1 or gland=1+2.")
    return roles


def read_labels(
    source: PathLike | sitk.Image, image: sitk.Image, meaning: str | None = None
) -> tuple[sitk.Image, bool]:
    """A label on ``image``'s grid, and whether it has zones: 1 peripheral and 2 transition if so, else 1 gland.

    ``meaning`` names the values or segments that count; all others are background.
    """
    name, wanted = source_name(source, "label"), parse_meaning(meaning) if meaning else None
    stored = read_stored(source)
    layers = _whole_numbers(stored.voxels, name)
    parts = _parts(layers, stored.fields, name)
    roles = _stated_roles(parts, layers, wanted, name) if wanted else _evident_roles(parts, layers, name)
    gland, pz, tz = (_union(layers, roles.get(role, [])) for role in ("gland", "pz", "tz"))
    labels = _zones(gland | pz | tz, pz, tz, stored.spacing_mm[::-1])
    placed = _on_grid(stored, labels, image, name, _MIN_INSIDE)
    if not (voxels := sitk.GetArrayViewFromImage(placed)).any():
        raise InputError(f"{name} is too small to cover one voxel of its image; check that they belong together.")
    return placed, bool(voxels.max() == TRANSITION)


def read_mask(source: PathLike | sitk.Image, image: sitk.Image | None = None) -> sitk.Image:
    """1 wherever any layer of a label is not zero, on ``image``'s grid if one is given. It may be empty."""
    name, stored = source_name(source, "mask"), read_stored(source)
    layers = stored.voxels
    if len(layers) in (2, 4) and layers[-1].all():
        layers = layers[:-1]  # An opaque picture's alpha channel.
    mask = np.asarray(_whole_numbers(layers, name).any(axis=0), np.uint8)
    return stored.place(mask) if image is None else _on_grid(stored, mask, image, name, 0)


def _whole_numbers(layers: Array, name: str) -> Array:
    """Round away floating-point dust, and cut a mask with soft edges at half its height."""
    if layers.dtype.kind == "f":
        layers = np.nan_to_num(layers, posinf=0, neginf=0)
    values = np.unique(layers[layers != 0]).astype(float)
    if values.size == 0:
        return layers
    whole = np.unique(values.round())
    lossy = {254, 255} <= set(whole[-2:])  # The ripples of JPEG.
    if whole.any() and len(whole) <= _MAX_VALUES and np.abs(values - values.round()).max() < 0.01 and not lossy:
        return layers.round() if layers.dtype.kind == "f" else layers
    top = values[-1]
    # A soft mask reaches 1, 100 or 255. One that reaches 2 or 3 is a label of several values, interpolated.
    if (0 < top < 1.5 or top > 50) and _is_soft_mask((layers / top).astype(np.float32)):
        return np.asarray(layers > top / 2, np.uint8)
    raise InputError(
        f"{name} has the values of a scan or an interpolated label; "
        "give a label of whole numbers, and check that image and label are not swapped."
    )


def _is_soft_mask(heights: Array) -> bool:
    """Whether values up to 1 make one plateau with a sloping edge. A lower plateau would be a second structure."""
    upper, between = heights[heights > 0.5], (np.abs(heights) > 0.15) & (heights < 0.85)
    if np.median(upper) < 0.85 or between.sum() > upper.size or len(np.unique(heights[between])) == 1:
        return False
    level = between & (ndimage.morphological_gradient(heights, 3) < 0.1)
    return bool(level.sum() < 0.002 * upper.size)


def _parts(layers: Array, fields: dict[str, str], name: str) -> list[_Part]:
    names = {}
    for key, text in fields.items():
        if match := re.fullmatch(r"Segment(\d+)_Name", key):
            # Before Slicer 4.11 each segment had its own layer, and neither of these fields.
            layer = fields.get(f"Segment{match[1]}_Layer", match[1]).strip()
            names[layer, fields.get(f"Segment{match[1]}_LabelValue", "1").strip()] = text
    parts = [
        _Part(index, int(value), names.get((str(index), str(int(value))), ""))
        for index, layer in enumerate(layers)
        for value in np.unique(layer[layer != 0])
    ]
    if not parts:
        raise InputError(f"{name} is empty; give a label that marks the prostate.")
    return parts


def _union(layers: Array, parts: list[_Part]) -> Array:
    mask = np.zeros(layers.shape[1:], bool)
    for part in parts:
        mask |= layers[part.layer] == part.value
    return mask


def _listed(parts: list[_Part]) -> str:
    return ", ".join([*map(str, parts[:10]), *["..."] * (len(parts) > 10)])


def _stated_roles(parts: list[_Part], layers: Array, wanted: dict[str, list[str]], name: str) -> dict[str, list[_Part]]:
    roles: dict[str, list[_Part]] = {role: [] for role in wanted}
    absent = []
    for role, keys in wanted.items():
        for key in keys:
            found = [part for part in parts if key.casefold() in (str(part.value), part.name.casefold())]
            if len(found) > 1 and key.isdigit():
                raise InputError(
                    f"{name} uses the value {key} in several layers ({_listed(found)}); give --labels segment names."
                )
            roles[role] += found
        if not roles[role]:
            absent.append(f"{role}={'+'.join(keys)}")
    # Labels of the whole gland, with the usual value 1, may stand in a folder among labels with zones.
    if absent and not (parts == [_Part(0, 1)] and any(roles.values()) and _is_solid(layers[0])):
        raise InputError(f"{name} holds {_listed(parts)} and nothing for {', '.join(absent)}; correct --labels.")
    return roles


def _is_solid(mask: Array) -> bool:
    """Whether a shape nearly fills the ellipsoid of its second moments, as a gland does and a crescent does not."""
    points = np.argwhere(mask)
    spread = np.cov(points.T, bias=True) + np.eye(mask.ndim) / 12
    return bool(len(points) > _MIN_SOLIDITY * 4 / 3 * np.pi * np.sqrt(np.linalg.det(5 * spread)))


def _named_role(part: _Part) -> str | None:
    words = " ".join(re.sub(r"[\W_]|\d", " ", part.name.casefold()).split())
    words = re.sub(r"^(left|right|l|r) | (left|right|l|r)$", "", words)
    return next((role for role, pattern in _ROLE_NAMES.items() if re.fullmatch(pattern, words)), None)


def _evident_roles(parts: list[_Part], layers: Array, name: str) -> dict[str, list[_Part]]:
    """What needs no explaining: a single value, or segments whose names say what they are."""
    roles: dict[str, list[_Part]] = {}
    for part in parts:
        roles.setdefault(_named_role(part) or "unknown", []).append(part)
    if len(parts) == 1 and "unknown" in roles and not _FINDING.search(parts[0].name):
        return {"gland": parts}
    if "gland" in roles or {"pz", "tz"} <= roles.keys():
        gland = _union(layers, [part for role in ("gland", "pz", "tz") for part in roles.get(role, [])])
        # A lesion drawn in a layer of its own, over the gland, changes nothing.
        if all(gland[_union(layers, [part])].mean() > 0.5 for part in roles.get("unknown", [])):
            return roles
    raise InputError(
        f"{name} holds the values {_listed(parts)}, and data sets disagree on what they mean; "
        "say it with --labels, such as pz=1,tz=2 or gland=1 or gland=1+2."
    )


def _zones(gland: Array, pz: Array, tz: Array, spacing_mm: Array) -> Array:
    """One zone leaves the rest of the gland to the other; what two zones leave goes to the nearer."""
    if not tz.any():
        tz = gland & ~pz
    elif not pz.any():
        pz = gland & ~tz
    pz = pz & ~tz
    if not (pz.any() and tz.any()):
        return gland.astype(np.uint8)
    zones = (PERIPHERAL * pz + TRANSITION * tz).astype(np.uint8)
    if (gland & (zones == 0)).any():
        box = bounding_box(gland, 0, spacing_mm)
        zones[box] = fill_from_nearest(zones[box], spacing_mm) * gland[box]
    return zones


def _on_grid(stored: Stored, labels: Array, image: sitk.Image, name: str, min_inside: float) -> sitk.Image:
    size = image.GetSize()
    if 2 in (labels.ndim, len(size)):
        # Pictures have no position, so only their sizes can be compared.
        if [n for n in labels.shape[::-1] if n > 1] != [n for n in size if n > 1]:
            raise InputError(f"{name} has the size {labels.shape[::-1]} and its image {size}; give one that matches.")
        return image_like(labels.reshape(size[::-1]), image)
    placed = stored.place(labels)
    if labels.any():
        index = to_index(image, to_lps(placed, np.argwhere(labels)))[:, ::-1]
        inside = np.all((index >= -0.5) & (index <= np.array(size) - 0.5), axis=1).mean()
        if inside <= min_inside:
            raise InputError(
                f"{name} does not lie on its image ({1 - inside:.0%} of it is outside); "
                "check that they belong together and that both kept their position."
            )
    return sitk.Resample(placed, image, interpolator=sitk.sitkNearestNeighbor)
