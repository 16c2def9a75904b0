import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.labels import parse_meaning, read_labels, read_mask
from ProstateSegmentationLib.io.reading import read_scan
from Testing.images import assert_same, placed, saved, voxels
from Testing.real_scans import DATA, needs_real_scans

Z, Y, X = np.indices((16, 36, 40))


def ball(y, radius):
    return np.sqrt((2 * (Z - 8)) ** 2 + (Y - y) ** 2 + (X - 20) ** 2) < radius


GLAND = ball(16, 12)
TZ = ball(13, 10) & GLAND
PZ, RECTUM, LESION = GLAND & ~TZ, ball(32, 3), ball(16, 3)
ZONES = (PZ + 2 * TZ).astype(np.uint8)
IMAGE = placed(np.random.default_rng(0).normal(500, 100, GLAND.shape).astype(np.float32))


def check(source, expected, meaning=None):
    labels, has_zones = read_labels(source, IMAGE, meaning)
    assert_same(labels, placed(expected.astype(np.uint8)))
    assert labels.GetPixelID() == sitk.sitkUInt8
    assert labels.GetMetaDataKeys() == ()
    assert has_zones == (expected is ZONES)


def segmentation(folder, *layers, old=False):
    """A cropped .seg.nrrd as Slicer writes it. Each layer is a dict of segment name to mask."""
    volumes = [placed(sum(n * mask for n, mask in enumerate(layer.values(), 1)).astype("u1")) for layer in layers]
    image = (sitk.Compose(volumes) if len(layers) > 1 else volumes[0])[5:36, 2:, 1:]
    segments = [(name, index, value) for index, layer in enumerate(layers) for value, name in enumerate(layer, 1)]
    for number, (name, layer, value) in enumerate(segments):
        for key, text in ({"Name": name} if old else {"Name": name, "Layer": layer, "LabelValue": value}).items():
            image.SetMetaData(f"Segment{number}_{key}", str(text))
    return saved(image, folder / "case.seg.nrrd", True)


@pytest.mark.parametrize(("dtype", "value"), [("u1", 1), ("u1", 255), ("i2", 7), ("f4", 0.9999), ("f8", 1 / 255)])
def test_any_single_value_is_the_gland(dtype, value):
    check(placed((GLAND * value).astype(dtype)), GLAND)


def test_a_soft_mask_is_cut_at_half_but_blurred_zones_are_refused():
    soft = ndimage.gaussian_filter(GLAND.astype(float), (0.3, 0.7, 0.7))
    check(placed(soft), soft > 0.5)
    for zones in (ndimage.gaussian_filter(ZONES.astype(float), 0.4), ZONES / 2):
        with pytest.raises(InputError, match="whole numbers"):
            read_labels(placed(zones), IMAGE)


def test_a_label_on_another_grid_lands_on_the_images():
    label = placed(ZONES)
    for other in (sitk.DICOMOrient(label, "ASR"), label[4:37, 2:30, 1:], sitk.Expand(label, (3, 3, 1), 1)):
        check(other, ZONES, "pz=1,tz=2")


def test_several_values_are_refused_until_their_meaning_is_given():
    label = placed((TZ + 2 * PZ + 3 * RECTUM).astype("f4"))
    with pytest.raises(InputError, match=r"values 1, 2, 3.*state the labels"):
        read_labels(label, IMAGE)
    check(label, ZONES, " PZ = 2, tz=1")
    check(label, ZONES, "gland=1+2,pz=2")
    check(label, GLAND, "gland=1+2")
    check(label, TZ, "gland=1")
    with pytest.raises(InputError, match="nothing for tz=4"):
        read_labels(label, IMAGE, "pz=2,tz=4")


def test_a_whole_gland_may_stand_among_zones_but_a_lone_zone_may_not():
    check(placed(GLAND.astype("u1")), GLAND, "pz=1,tz=2")
    for lone in (PZ, 2 * TZ):
        with pytest.raises(InputError, match="nothing for"):
            read_labels(placed(lone.astype("u1")), IMAGE, "pz=1,tz=2")


@pytest.mark.parametrize("meaning", ["1,2", "pz=1", "pz=1,tz=1", "gland=", "gland=0", "rectum=2", "gland=1,"])
def test_a_meaning_that_makes_no_sense_is_refused(meaning):
    with pytest.raises(InputError, match="Cannot understand"):
        parse_meaning(meaning)


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        ([{"Segment_1": GLAND}], GLAND),
        ([{"Rectum": RECTUM, "Prostate": GLAND}], GLAND),
        ([{"Transition zone of prostate": TZ, "Peripheral Zone": PZ}], ZONES),
        ([{"CG": TZ, "PZ_left": PZ & (X > 20), "PZ_right": PZ & (X <= 20)}], ZONES),
        ([{"prostate": GLAND}, {"TZ": TZ, "Bladder": RECTUM}, {"Prostate lesion": LESION}], ZONES),
        ([{"Prostate": GLAND}, {"TZ": TZ & ~(ball(10, 2)), "PZ": PZ}], ZONES),
    ],
)
def test_a_cropped_segmentation_is_understood_by_its_names(layers, expected, tmp_path):
    path = segmentation(tmp_path, *layers)
    check(path, expected)
    check(sitk.ReadImage(str(path)), expected)


def test_an_old_segmentation_has_a_layer_for_each_segment(tmp_path):
    check(segmentation(tmp_path, {"TZ": TZ}, {"PZ": PZ}, old=True), ZONES)


@pytest.mark.parametrize(
    "layer", [{"A": PZ, "B": TZ}, {"PZ": PZ}, {"Rectum": RECTUM}, {"Lesion 1": LESION}, {"Prostate": PZ, "Tumour": TZ}]
)
def test_names_that_leave_doubt_are_listed(layer, tmp_path):
    with pytest.raises(InputError, match=f"1 '{next(iter(layer))}'.*state the labels"):
        read_labels(segmentation(tmp_path, layer), IMAGE)


def test_segments_can_be_chosen_by_name_and_must_be_where_layers_share_a_value(tmp_path):
    path = segmentation(tmp_path, {"Außen": PZ}, {"Innen": TZ})
    check(path, ZONES, "pz=außen,tz=Innen")
    with pytest.raises(InputError, match="several layers"):
        read_labels(path, IMAGE, "gland=1")


@pytest.mark.parametrize("shift_mm", [25, 500])
def test_a_label_that_is_off_its_image_is_refused_by_name(shift_mm, tmp_path):
    label = placed(GLAND.astype("u1"))
    label.SetOrigin(np.add(label.GetOrigin(), (shift_mm, 0, 0)))
    with pytest.raises(InputError, match=r"case7\.nrrd does not lie on its image"):
        read_labels(saved(label, tmp_path / "case7.nrrd"), IMAGE)


@pytest.mark.parametrize(("label", "cause"), [(placed(0 * ZONES), "empty"), (IMAGE, "swapped")])
def test_what_is_no_label_is_refused(label, cause):
    with pytest.raises(InputError, match=cause):
        read_labels(label, IMAGE)


def test_a_mask_is_every_marked_voxel_of_every_layer(tmp_path):
    assert_same(read_mask(placed(ZONES)), placed(GLAND.astype("u1")))
    assert_same(read_mask(segmentation(tmp_path, {"A": PZ}, {"B": TZ}), IMAGE), placed(GLAND.astype("u1")))
    assert not voxels(read_mask(placed(0 * ZONES), IMAGE)).any()


def test_a_2d_mask_needs_only_its_images_size():
    image, mask = IMAGE[:, :, 8], sitk.GetImageFromArray(ZONES[8])
    opaque = sitk.Compose([mask, mask, mask, mask * 0 + 255])
    assert_same(read_mask(opaque, image), placed(GLAND.astype("u1"))[:, :, 8])
    with pytest.raises(InputError, match="size"):
        read_mask(mask[1:, :], image)


@needs_real_scans
def test_a_real_label_fits_the_dicom_series_of_its_scan():
    path = DATA / "radboud" / "labels" / "radboud34.nii.gz"
    labels, has_zones = read_labels(path, read_scan(DATA / "dicom" / "radboud34").image, "pz=1,tz=2")
    np.testing.assert_array_equal(voxels(labels), voxels(sitk.ReadImage(str(path))))
    assert has_zones


def test_a_4d_label_says_that_it_has_channels_and_they_can_be_named(tmp_path):
    path = saved(sitk.JoinSeries([placed(mask.astype("u1")) for mask in (GLAND, PZ, TZ)]), tmp_path / "a.nii.gz")
    for meaning in (None, "gland=1"):
        with pytest.raises(InputError, match="channels"):
            read_labels(path, IMAGE, meaning)
    check(path, ZONES, "pz=channel2,tz=channel3")


def test_a_label_that_lost_its_position_is_refused_even_where_it_would_land_on_the_image():
    image = sitk.GetImageFromArray(voxels(IMAGE))
    image.SetSpacing((1.5, 1.5, 3))
    with pytest.raises(InputError, match="lost its position or voxel size"):
        read_labels(sitk.GetImageFromArray(GLAND.astype("u1")), image)
