import numpy as np
import pytest
from PIL import Image, ImageDraw

from ProstateSegmentationLib.export import fonts
from ProstateSegmentationLib.export.outputs import Outputs
from Testing.shapes import result_of, usual_zones


def drawn(text):
    picture = Image.new("L", (400, 60))
    fonts.draw_text(ImageDraw.Draw(picture), (5, 40), text, 24, "white")
    return np.asarray(picture)


@pytest.fixture
def no_fonts(monkeypatch):
    """A computer that has none but Pillow's own."""
    caches = fonts._main_file, fonts._file_with, fonts.text_width
    monkeypatch.setattr(fonts, "_installed", dict)
    for cache in caches:
        cache.cache_clear()
    yield
    for cache in caches:
        cache.cache_clear()


@pytest.mark.parametrize("letters", ["üé", "ЖЯ", "λγ", "左右", "אב", "سص"])
def test_letters_of_any_script_are_told_apart_and_measured(letters):
    one, other, question = map(drawn, (*letters, "?"))
    assert one.any() and (one != other).any() and (one != question).any()
    line = f"a {letters} b"
    assert np.flatnonzero(drawn(line).any(axis=0))[-1] == pytest.approx(5 + fonts.text_width(line, 24), abs=4)


def test_a_letter_that_no_font_has_is_spelt_and_warned_of(no_fonts, tmp_path):
    np.testing.assert_array_equal(drawn("a左"), drawn("a[U+5DE6]"))
    result, outputs = result_of(usual_zones()), Outputs(reports=tmp_path / "r.pdf", case="左")
    assert [flag.code for flag in outputs.write(result).warnings] == ["missing_font"]
    assert not fonts.missing_characters("848 × 10⁻⁶ mm²/s")


def test_without_a_shaper_right_to_left_text_is_reversed_and_arabic_is_joined():
    assert fonts._as_seen("אב (12.5) גד") == "דג (12.5) בא"
    # Meem (initial), hah (medial), meem (medial) and dal (final), from the right.
    assert fonts._as_seen("محمد") == "\ufeaa\ufee4\ufea4\ufee3"
    # Dal and alef join only the letter before them.
    assert fonts._as_seen("داب") == "\ufe8f\ufe8d\ufea9"
