"""Telling which case a name in a list, or a label file's name, stands for."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from ..errors import InputError
from .reading import stem

Parts = tuple[str, ...]
#: For each case's name, the keys that fit it.
Fits = dict[str, list[str]]

_LABEL_WORDS = "segmentation|segm?|masks?|labels?|labelmap|gt|truth|rtstruct|rtss"
_LABEL_MARK = re.compile(rf"((^|[-_. ])({_LABEL_WORDS}))+$|^({_LABEL_WORDS})[-_. ]")
_IMAGE_MARK = re.compile(r"([-_. ]0000|(^|[-_. ])(t2w?|image|img))+$|^(image|img)[-_. ]")
_CONTAINER = re.compile(r"\.(zip|dcm)$")


class Forms(NamedTuple):
    """A name's folders and its last part, from the strictest reading to the loosest."""

    written: Parts
    #: Without an image's suffix.
    bare: Parts
    #: In lower case, and without a label's mark such as ``_seg``.
    unlabelled: Parts
    #: Without an image's mark either, such as ``_0000``. A part that is nothing but a mark is left out.
    plain: Parts

    @classmethod
    def of(cls, name: str) -> "Forms":
        parts = unicodedata.normalize("NFC", name).replace("\\", "/").strip("/").removeprefix("./").split("/")
        bare = (*parts[:-1], stem(parts[-1]))
        unlabelled = tuple(_LABEL_MARK.sub("", _folded(part)) for part in bare)
        return cls(
            tuple(parts), bare, unlabelled, tuple(filter(None, (_IMAGE_MARK.sub("", one) for one in unlabelled)))
        )


def has_label_mark(name: str) -> bool:
    """Whether a file's name marks it as a label."""
    return bool(_LABEL_MARK.search(_folded(stem(name))))


def match_names(keys: Collection[str], cases: Mapping[str, str], kind: str, groups: Fits | None = None) -> Fits:
    """Give each key to the case whose whole name it is or, if they fit one case alone, whose first or last parts.

    The last parts are not enough if a folder above them could be the patient: in ``17/2``, 2 may be a series.

    Parameters
    ----------
    keys
        Entries of a list, or paths of label files.
    cases
        By each case's name, the suffix of its file if the name lacks it.
    kind
        What a key is, for a refusal.
    groups
        For a case, all those that may share a key with it.

    Raises
    ------
    InputError
        If a key fits several other cases equally well.
    """
    forms = {key: Forms.of(key) for key in keys}
    shapes = {_shape(part) for form in forms.values() for part in form.plain[-1:]}

    def could_be_patient(folder: str, last: Parts) -> bool:
        return _shape(folder) in shapes or (last[0].isdigit() and "0" in _shape(folder))

    # One for each of the forms, and one for the parts of names.
    indexes: list[dict[Parts, set[str]]] = [defaultdict(set) for _ in range(len(Forms._fields) + 1)]
    uncertain = set()
    for name, ending in cases.items():
        _, bare, unlabelled, plain = own = Forms.of(name)
        written = (*bare[:-1], bare[-1] + ending) if ending else own.written
        for index, form in zip(indexes, (written, bare, unlabelled, plain), strict=False):
            index[form].add(name)
        for cut in range(1, len(plain)):
            first, last = plain[:cut], plain[cut:]
            indexes[-1][first].add(name)
            indexes[-1][last].add(name)
            if last != plain[: len(last)] and any(could_be_patient(folder, last) for folder in first):
                uncertain.add((last, name))

    fits: Fits = defaultdict(list)
    rivals = []
    for key, own in forms.items():
        readings = zip(indexes, (*own, own.plain), strict=True)
        found = sorted(next((index[form] for index, form in readings if any(form) and form in index), ()))
        certain = [name for name in found if (own.plain, name) not in uncertain]
        if len(certain) > 1 and not set(certain) <= set((groups or {}).get(certain[0], ())):
            raise InputError(
                f"The {kind} {key!r} fits both {certain[0]!r} and {certain[1]!r}; give its case's whole name."
            )
        for name in certain:
            fits[name].append(key)
        if not certain:
            rivals += [(name, key) for name in found]
    # A key that may be a case's, and is no other's, puts a partial match in doubt.
    for name, key in rivals:
        if name in fits and Forms.of(name).plain not in [forms[other].plain for other in fits[name]]:
            fits[name].append(key)
    return dict(fits)


def _folded(part: str) -> str:
    return _CONTAINER.sub("", unicodedata.normalize("NFC", part).casefold())


def _shape(part: str) -> str:
    return re.sub(r"\d+", "0", part)
