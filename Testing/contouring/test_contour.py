from contextlib import suppress

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

import ProstateSegmentationLib as psl
from ProstateSegmentationLib import cli
from ProstateSegmentationLib.imaging.geometry import to_lps
from ProstateSegmentationLib.measurement.metrics import dice
from Testing import figures, shapes
from Testing.corrections.drawing import markup, ring, save_markups

SIZE = 96
voxels = sitk.GetArrayFromImage


def image(array):
    return sitk.GetImageFromArray(array.astype(np.uint8) if array.dtype == bool else array)


def pair(seed, size=SIZE):
    random = np.random.default_rng(seed)
    mask = figures.outline("ellipse", random, size)
    return figures.noisy(mask, random), mask


def examples(count, size=SIZE):
    return tuple(list(map(image, part)) for part in zip(*(pair(n + 1, size) for n in range(count)), strict=True))


def volume(seed, diameters):
    label = shapes.ellipsoid(diameters, spacing=(1.2, 1.2, 3.0))
    return shapes.image_of(figures.noisy(voxels(label), np.random.default_rng(seed)), (1.2, 1.2, 3.0)), label


@pytest.fixture
def pictures(tmp_path, monkeypatch):
    """Colour PNG slices, and the words of a command that outlines one more, of another brightness."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["new", "a", "b", "c"]):
        noisy, mask = pair(seed)
        for folder, pixels in (("images", (40 if seed else 20) * (noisy + 2.5)), ("labels", 255 * mask)):
            (tmp_path / folder).mkdir(exist_ok=True)
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).convert("RGB").save(f"{folder}/{name}.png")
    (tmp_path / "labels/new.png").unlink()
    save_markups(tmp_path / "start.mrk.json", markup(ring((48, 48, 0), (14, 20), axis=2)))
    return ["contour", "images/new.png", "--train", "images", "labels", "--start", "start.mrk.json"]


def test_the_command_outlines_a_png_slice_from_a_curve(pictures, capsys):
    assert cli.main([*pictures, "-o", "mask.png"]) == 0
    written = np.array(Image.open("mask.png"))
    assert set(np.unique(written)) == {0, 255} and dice(written > 0, pair(0)[1]) > 0.98
    out, errors = capsys.readouterr()
    assert "Iterations" in out and errors.count("Warning") == 1 and "new.png has no partner" in errors


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-o", "labels/a.png"], "one of the inputs"),
        (["-o", "mask.txt"], "end the name with"),
        (["-o", "mask.png", "--intensity", "--level-set-iterations", "4"], "did not settle"),
    ],
)
def test_a_refused_command_writes_nothing(pictures, capsys, tmp_path, words, message):
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert cli.main([*pictures, *words]) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_one_example_and_a_start_well_inside_are_enough():
    result = psl.contour(image(pair(0)[0]), image(figures.disc(SIZE, 0.06)), train=examples(1))
    assert dice(voxels(result.mask) > 0, pair(0)[1]) > 0.97 and not result.warnings


def test_a_large_structure_is_traced_on_a_coarser_grid():
    noisy, mask = pair(0, 900)
    result = psl.contour(image(noisy), image(figures.disc(900)), train=examples(1, 900), learned_score=False)
    assert dice(voxels(result.mask) > 0, mask) > 0.985


def test_an_image_without_the_structure_is_never_a_plain_success():
    noise = np.random.default_rng(0).normal(size=(SIZE, SIZE))
    with suppress(psl.ContourError):
        assert psl.contour(image(noise), image(figures.disc(SIZE)), train=examples(3)).warnings


def test_a_result_unlike_the_examples_gets_a_warning():
    small = figures.disc(SIZE, 0.1)
    result = psl.contour(
        image(figures.noisy(small, np.random.default_rng(0))), image(small), train=examples(1), learned_score=False
    )
    assert "times the usual size" in result.warnings[0]


def test_an_oblique_volume_is_outlined_in_3d_from_one_curve_and_an_example_in_another_voxel_order():
    scan, truth = volume(0, (48, 34, 40))
    example = [sitk.DICOMOrient(part, "SRA") for part in volume(1, (44, 38, 42))]
    result = psl.contour(scan, to_lps(scan, ring((12, 30, 30), (12, 16))), train=tuple(example))
    assert dice(voxels(result.mask) > 0, voxels(truth) > 0) > 0.96
    np.testing.assert_allclose(to_lps(result.mask, np.eye(3)), to_lps(scan, np.eye(3)))


@pytest.mark.parametrize("labelled", [[7, 16], [7, 11, 16]])
def test_two_or_three_labelled_slices_improve_on_their_interpolation(labelled):
    scan, truth = volume(0, (48, 34, 40))
    inside = voxels(truth) > 0
    partial, start = np.zeros((2, *inside.shape), bool)
    start[7:17] = inside[7] & inside[16]
    partial[labelled] = start[labelled] = inside[labelled]
    partial, start = (shapes.image_of(mask, (1.2, 1.2, 3.0)) for mask in (partial, start))
    found = psl.contour(scan, start, train_slices=partial).mask
    assert (voxels(found) >= voxels(start)).all()
    assert dice(voxels(found)[7:17], voxels(truth)[7:17]) > 0.93 > dice(voxels(start)[7:17], voxels(truth)[7:17])


@pytest.mark.parametrize("order", ["LPS", "SLP"])
def test_labelled_slices_teach_the_others_along_whichever_axis_they_were_drawn(order):
    scan, truth = volume(0, (48, 34, 40))
    partial, start = np.zeros((2, *voxels(truth).shape), bool)
    partial[[7, 10, 13, 16]] = voxels(truth)[[7, 10, 13, 16]]
    start[[0, 9, 10, 11, 15]] = figures.disc(60, 0.15)
    scan, partial, start = (
        sitk.DICOMOrient(part, order)
        for part in (scan, *(shapes.image_of(a, (1.2, 1.2, 3.0)) for a in (partial, start)))
    )
    result = psl.contour(scan, start, train_slices=partial)
    found = voxels(sitk.DICOMOrient(result.mask, "LPS")) > 0
    assert np.flatnonzero(found.any(axis=(1, 2))).tolist() == [9, 10, 11, 15]
    np.testing.assert_array_equal(found[10], voxels(truth)[10])
    assert dice(found[[9, 11, 15]], voxels(truth)[[9, 11, 15]] > 0) > 0.96
    assert result.warnings == ("Slice 1: The contour vanished, so the slice is empty.",)


NOTHING = image(np.zeros((SIZE, SIZE), bool))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train": None}, "either labelled training images"),
        ({"train": (image(pair(1)[0]), NOTHING)}, "training label is empty"),
        ({"train": (image(pair(1)[0]), NOTHING + 1)}, "inside or outside"),
        ({"train": (examples(2)[0], [NOTHING])}, "2 training images and 1 labels"),
        ({"train": (NOTHING, image(pair(1)[1]))}, "blank"),
        ({"train": volume(0, (40, 40, 40))}, "is 3D but the image to outline is 2D"),
        ({"train": None, "train_slices": image(pair(0)[1])}, "no other slices"),
        ({"start": NOTHING}, "start is empty"),
        ({"start": []}, "start is empty"),
        ({"start": ring((300, 48, 0), (14, 20), axis=2)}, "outside the image"),
    ],
)
def test_bad_input_is_refused(changes, message):
    arguments = {"image": image(pair(0)[0]), "start": image(figures.disc(SIZE)), "train": examples(1)}
    with pytest.raises(psl.InputError, match=message):
        psl.contour(**arguments | changes)
