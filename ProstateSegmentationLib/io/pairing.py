"""Pairing a folder of images with a folder of labels, by name."""

from functools import cache
from itertools import islice
from pathlib import Path

from .._shared.files import PathLike
from ..errors import InputError
from .case_names import has_label_mark, match_names
from .dicom.files import files_under, is_zip
from .formats import suffix
from .labels.dicom import named_uids
from .labels.opening import dicom_labels_in, is_dicom_label
from .reading import stem

_FILES_ASKED = 5
_DATA_FILES = (".raw", ".zraw", ".raw.gz")


def pair_folders(images: PathLike, labels: PathLike) -> tuple[list[tuple[Path, Path]], list[Path]]:
    """Pair scans with labels by name. A DICOM label that no name fits goes to the folder of its series or study.

    Parameters
    ----------
    images
        A folder of image files or DICOM folders.
    labels
        A folder of label files, or of folders that each hold one DICOM label. It may be the same as ``images``,
        if the labels' names mark them, or they are DICOM, beside their scans' folders or within them.

    Returns
    -------
    pairs
        (image, label), in name order.
    unpaired
        Everything that found no partner.
    """
    image_paths, label_paths = _entries(Path(images)), _entries(Path(labels))
    if is_one_folder := Path(images).samefile(labels):
        everything = set(image_paths)
        label_paths = [path for path in image_paths if is_label(path) or _holds_labels_alone(path)]
    else:
        everything = {*image_paths, *label_paths}
        label_paths = [path for path in label_paths if (path.is_file() and suffix(path)) or dicom_labels_in(path)]
    image_paths = [path for path in image_paths if _may_be_scan(path) and path not in label_paths]

    scans = {path.name: path for path in image_paths}
    fits = match_names(set(map(stem, label_paths)), dict.fromkeys(scans, ""), "label")
    named = {label: scans[name] for name, some in fits.items() for label in some}
    pairs: dict[Path, Path] = {}
    uids = cache(_uids)
    for label in label_paths:
        found = [named[stem(label)]] if stem(label) in named else []
        if not found and not suffix(label):
            for keyword in ("SeriesInstanceUID", "StudyInstanceUID"):
                found = found or [path for path in image_paths if uids(path, keyword) & uids(label, keyword)]
        if len(found) > 1:
            raise InputError(f"{label} fits both {found[0].name} and {found[1].name}; rename or remove one of them.")
        if found and pairs.setdefault(found[0], label) != label:
            raise InputError(f"{found[0]} has two labels, {pairs[found[0]].name} and {label.name}; remove one of them.")
    if is_one_folder:
        pairs |= {path: path for path in image_paths if path not in pairs and dicom_labels_in(path)}
    if not pairs:
        raise InputError(
            f"No image in {images} has a label of the same name in {labels}; "
            "name them alike, such as case1.nii.gz and case1_seg.nii.gz."
        )
    return sorted(pairs.items()), sorted(everything - {*pairs, *pairs.values()})


def holds_scans(path: Path) -> bool:
    """Whether a path is a folder of image files or of further folders, and not the files of one DICOM series."""
    return path.is_dir() and any(map(_may_be_scan, _entries(path)))


def _entries(folder: Path) -> list[Path]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"Cannot list the folder {folder} ({error.strerror}); check the path.") from error
    return [path for path in paths if not path.name.startswith(".") and not path.name.lower().endswith(_DATA_FILES)]


def _may_be_scan(path: Path) -> bool:
    return path.is_dir() or bool(suffix(path)) or is_zip(path)


def _holds_labels_alone(path: Path) -> bool:
    files = list(islice(files_under(path), 2)) if path.is_dir() else []
    return len(files) == 1 and is_dicom_label(files[0])


def _uids(path: Path, keyword: str) -> set[str]:
    """The values of a UID in a DICOM file, or in the first files of a folder."""
    files = islice(files_under(path), _FILES_ASKED) if path.is_dir() else [path]
    return {uid for file in files for uid in named_uids(file, keyword)}


def is_label(path: Path) -> bool:
    """Whether a file is a DICOM Segmentation or RT Structure Set, or an image whose name marks it as a label."""
    if not suffix(path):
        return is_dicom_label(path)
    return suffix(path).startswith(".seg") or has_label_mark(path.name)
