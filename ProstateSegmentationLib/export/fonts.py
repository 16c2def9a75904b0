"""Drawing text in any script, with the computer's own fonts."""

import os
import re
import unicodedata
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path

from PIL import ImageDraw, ImageFont, features

Colour = str | tuple[int, ...]

#: Regular and bold files, in order of choice. The first four are as wide as the PDF's Helvetica.
_FAMILIES = (
    ("arial.ttf", "arialbd.ttf"),
    ("arial.ttf", "arial bold.ttf"),
    ("liberationsans-regular.ttf", "liberationsans-bold.ttf"),
    ("nimbussans-regular.otf", "nimbussans-bold.otf"),
    ("notosans-regular.ttf", "notosans-bold.ttf"),
    ("dejavusans.ttf", "dejavusans-bold.ttf"),
)
#: Stands for the font that Pillow ships, which has little more than ASCII.
_BUILT_IN = ""
_ASCII_FOR = str.maketrans({"×": "x", "⁻": "^-", "⁶": "6", "²": "2"})
_NO_CHARACTER = "\U0010ffff"
_RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_RIGHT_TO_LEFT_PHRASE = re.compile(f"[{_RIGHT_TO_LEFT}](?:[^A-Za-z]*[{_RIGHT_TO_LEFT}])?")
#: Where Pillow has no Raqm, as is usual on Windows, it sets letters one by one from left to right.
_CAN_SHAPE = bool(features.check("raqm"))


def draw_text(
    draw: ImageDraw.ImageDraw,
    place: tuple[float, float],
    text: str,
    size: int,
    colour: Colour,
    *,
    bold: bool = False,
    halo: Colour | None = None,
) -> None:
    """Draw one line. A character that no font has is spelt as its code point, such as ``[U+5DE6]``.

    Parameters
    ----------
    draw
        On any picture.
    place
        The left end of the baseline, in pixels.
    text, size, colour, bold
        The size is in pixels.
    halo
        The colour of a rim that keeps the text legible on any ground.
    """
    x, y = place
    rim = max(round(size / 14), 1) if halo else 0
    for words, file in _runs(text, bold):
        font, direction = _font_for(words, file, size)
        draw.text((x, y), words, colour, font, "ls", direction=direction, stroke_width=rim, stroke_fill=halo)
        x += font.getlength(words, direction=direction)


@lru_cache(maxsize=4096)
def text_width(text: str, size: int, bold: bool = False) -> float:
    """In pixels, as `draw_text` draws it."""
    return sum(_font_for(words, file, size)[0].getlength(words) for words, file in _runs(text, bold))


def missing_characters(text: str) -> str:
    """Those that `draw_text` must spell as code points, each once."""
    return "".join(c for c in dict.fromkeys(text.translate(_ASCII_FOR)) if _file_with(c, False) is None)


def _runs(text: str, bold: bool) -> list[tuple[str, str]]:
    """A line's parts from left to right, each with its font's file. A word keeps to one font if it can."""
    if text.isascii():
        return [(text, _main_file(bold))]
    text = unicodedata.normalize("NFC", text)
    if _RIGHT_TO_LEFT_PHRASE.search(text):
        if not _CAN_SHAPE:
            text = _RIGHT_TO_LEFT_PHRASE.sub(lambda phrase: _as_seen(phrase[0]), text)
        elif (file := _file_with(text, bold)) is not None:
            return [(text, file)]
    parts = []
    for word in re.findall(r"\S+\s*|\s+", text):
        for part in [word] if _file_with(word, bold) is not None else word:
            file = _file_with(part, bold)
            parts.append((_spelt(part), _main_file(bold)) if file is None else (part, file))
    return [("".join(part for part, _ in run), file) for file, run in groupby(parts, lambda pair: pair[1])]


def _spelt(character: str) -> str:
    plain = character.translate(_ASCII_FOR)
    return plain if plain.isascii() else f"[U+{ord(character):04X}]"


def _as_seen(phrase: str) -> str:
    """A right-to-left phrase in the order in which it is drawn, with Arabic letters in their joined forms."""
    forms = _arabic_forms()
    letters = []
    for before, letter, after in zip(f" {phrase}", phrase, f"{phrase[1:]} ", strict=False):
        follows = (before, "initial") in forms and (letter, "final") in forms
        leads = (letter, "initial") in forms and (after, "final") in forms
        form = ("isolated", "initial", "final", "medial")[2 * follows + leads]
        letters.append(forms.get((letter, form), letter))
    mirrored = "".join(letters).translate(str.maketrans("()[]", ")(]["))
    return "".join(reversed(re.findall(r"\d+(?:[.,]\d+)*|.", mirrored)))


@cache
def _arabic_forms() -> dict[tuple[str, str], str]:
    """Unicode's presentation forms, by letter and by place in the word."""
    forms = {}
    for shaped in map(chr, (*range(0xFB50, 0xFC00), *range(0xFE80, 0xFEF5))):
        if found := re.fullmatch(r"<(\w+)> (\w+)", unicodedata.decomposition(shaped)):
            forms[chr(int(found[2], 16)), found[1]] = shaped
    return forms


def _font_for(text: str, file: str, size: int) -> tuple[ImageFont.FreeTypeFont, str | None]:
    """A font, and the direction to ask of it. Shaping is slow, and ASCII needs none."""
    is_shaped = _CAN_SHAPE and file != _BUILT_IN and not text.isascii()
    return _font(file, size, is_shaped), "ltr" if is_shaped else None


@lru_cache(maxsize=64)
def _font(file: str, size: int, is_shaped: bool = False) -> ImageFont.FreeTypeFont:
    if file == _BUILT_IN:
        font = ImageFont.load_default(size)
        assert isinstance(font, ImageFont.FreeTypeFont)
        return font
    return ImageFont.truetype(file, size, layout_engine=ImageFont.Layout.RAQM if is_shaped else ImageFont.Layout.BASIC)


@cache
def _main_file(bold: bool) -> str:
    files = _installed()
    family = next((names for names in _FAMILIES if all(name in files for name in names)), None)
    return files[family[bold]] if family else _BUILT_IN


@lru_cache(maxsize=1024)
def _file_with(text: str, bold: bool) -> str | None:
    """The first font that has every character of a text."""
    characters = [character for character in dict.fromkeys(text) if not character.isspace()]
    files = (_main_file(bold), *_installed().values())
    return next((file for file in files if all(_has(file, character) for character in characters)), None)


@lru_cache(maxsize=8192)
def _has(file: str, character: str) -> bool:
    """A font draws all that it lacks as one and the same glyph."""
    try:
        font = _font(file, 16)
        return bytes(font.getmask(character)) != bytes(font.getmask(_NO_CHARACTER))
    except (OSError, ValueError):  # A damaged file, or a font of fixed size.
        return False


@cache
def _installed() -> dict[str, str]:
    """The paths of the computer's fonts by lower-case name, plain sans serif first."""
    folders = [
        *("/usr/share/fonts", "/usr/local/share/fonts", "~/.local/share/fonts", "~/.fonts"),
        *("/System/Library/Fonts", "/Library/Fonts", "~/Library/Fonts"),
    ]
    for variable, folder in (("WINDIR", "Fonts"), ("LOCALAPPDATA", "Microsoft/Windows/Fonts")):
        if variable in os.environ:
            folders.append(f"{os.environ[variable]}/{folder}")
    if "SLICER_HOME" in os.environ:
        folders += map(str, Path(os.environ["SLICER_HOME"]).glob("share/*/Fonts"))
    files = {
        name.lower(): f"{parent}/{name}"
        for folder in folders
        for parent, _, names in os.walk(os.path.expanduser(folder))  # noqa: PTH111 (Path raises without a home)
        for name in names
        # The Last Resort font of macOS draws a placeholder for every character.
        if name.lower().endswith((".ttf", ".otf", ".ttc")) and not name.lower().startswith("lastresort")
    }

    def rank(name: str) -> tuple[bool, bool, int, str]:
        is_styled = bool(re.search("bold|italic|oblique|light|thin|black|narrow|condensed|mono", name))
        return is_styled, not re.search("sans|segoeui|arial", name), len(name), name

    return {name: files[name] for name in sorted(files, key=rank)}
