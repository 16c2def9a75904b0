"""Pairing a folder of images with a folder of labels, by name."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from .._shared.files import PathLike
from ..errors import InputError
from .formats import suffix
from .reading import stem

_LABEL_WORDS = "segmentation|segm?|masks?|labels?|labelmap|gt|truth"
_LABEL_MARK = re.compile(rf"((^|[-_. ])({_LABEL_WORDS}))+$|^({_LABEL_WORDS})[-_. ]")
_IMAGE_MARK = re.compile(r"([-_. ]0000|(^|[-_. ])(t2w?|image|img))+$|^(image|img)[-_. ]")
_DATA_FILES = (".raw", ".zraw", ".raw.gz")


def pair_folders(images: PathLike, labels: PathLike) -> tuple[list[tuple[Path, Path]], list[Path]]:
    """The (image, label) pairs in name order, and everything that found no partner.

    An image is a file or a DICOM folder. Both folders may be the same, if the labels' names mark them.
    """
    image_paths, label_paths = _entries(Path(images)), _entries(Path(labels))
    everything = {*image_paths, *label_paths}
    label_paths = [path for path in label_paths if path.is_file() and suffix(path)]
    if Path(images).samefile(labels):
        everything = set(image_paths)
        label_paths = [path for path in image_paths if is_label(path)]
    image_paths = [path for path in image_paths if (path.is_dir() or suffix(path)) and path not in label_paths]

    exact, plain = defaultdict(list), defaultdict(list)
    for path in image_paths:
        exact[_name(path)].append(path)
        plain[_IMAGE_MARK.sub("", _name(path))].append(path)
    pairs: dict[Path, Path] = {}
    for label in label_paths:
        case = _LABEL_MARK.sub("", _name(label))
        found = exact[_name(label)] or exact[case] or plain[case] or plain[_IMAGE_MARK.sub("", case)]
        if len(found) > 1:
            raise InputError(f"{label} fits both {found[0].name} and {found[1].name}; rename or remove one of them.")
        if found and pairs.setdefault(found[0], label) != label:
            raise InputError(f"{found[0]} has two labels, {pairs[found[0]].name} and {label.name}; remove one of them.")
    if not pairs:
        raise InputError(
            f"No image in {images} has a label of the same name in {labels}; "
            "name them alike, such as case1.nii.gz and case1_seg.nii.gz."
        )
    return sorted(pairs.items()), sorted(everything - {*pairs, *pairs.values()})


def _entries(folder: Path) -> list[Path]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"Cannot list the folder {folder} ({error.strerror}); check the path.") from error
    return [path for path in paths if not path.name.startswith(".") and not path.name.lower().endswith(_DATA_FILES)]


def _name(path: Path) -> str:
    return _folded(stem(path))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def plain_name(name: str) -> str:
    """A case's name without the marks of an image or a label; empty if it is nothing but a mark."""
    return _IMAGE_MARK.sub("", _LABEL_MARK.sub("", _folded(name)))


def is_label(path: Path) -> bool:
    """Whether a file's name marks it as a label."""
    return suffix(path).startswith(".seg") or bool(suffix(path) and _LABEL_MARK.search(_name(path)))
