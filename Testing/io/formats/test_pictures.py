import numpy as np
import pytest
from PIL import Image

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.labels import read_mask
from ProstateSegmentationLib.io.reading import read_image, read_scan
from Testing.images import voxels

GREY = np.arange(12 * 20, dtype=np.uint8).reshape(12, 20)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
def test_a_grey_png_keeps_its_values_in_any_mode(mode, tmp_path):
    Image.fromarray(GREY).convert(mode).save(tmp_path / "slice.PNG", dpi=(300, 300))
    image = read_image(tmp_path / "slice.PNG")
    np.testing.assert_array_equal(voxels(image), GREY)
    assert image.GetSpacing() == (1, 1)


def test_sixteen_bits_and_pages_are_kept(tmp_path):
    deep = GREY.astype(np.uint16) * 250
    Image.fromarray(deep).save(tmp_path / "deep.png")
    np.testing.assert_array_equal(voxels(read_image(tmp_path / "deep.png")), deep)
    Image.fromarray(GREY).save(tmp_path / "pages.tif", save_all=True, append_images=[Image.fromarray(GREY // 2)])
    np.testing.assert_array_equal(voxels(read_image(tmp_path / "pages.tif")), [GREY, GREY // 2])


def test_masks_painted_on_transparency_or_saved_as_jpeg_are_understood(tmp_path):
    y, x = np.indices((60, 80))
    disc = np.hypot(y - 30, x - 40) < 20
    Image.fromarray(np.where(disc[..., None], (255, 0, 0, 128), (255, 255, 255, 0)).astype("u1")).save(
        tmp_path / "a.png"
    )
    Image.fromarray(disc).save(tmp_path / "b.png")
    Image.fromarray(disc).convert("L").save(tmp_path / "c.jpg", quality=80)
    Image.fromarray(disc).convert("L").save(tmp_path / "d.jpg", quality=98)
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(voxels(read_mask(path)), disc, path.name)


def test_a_picture_is_no_scan(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "slice.png")
    with pytest.raises(InputError, match="2D"):
        read_scan(tmp_path / "slice.png")
