"""What a library learns from the scans that are added to it."""

import json
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.atlas.library import save_library
from ProstateSegmentationLib.atlas.weight_deltas import pack_delta, with_deltas
from ProstateSegmentationLib.data.phantom import make_phantom
from ProstateSegmentationLib.learning import fine_tuning
from ProstateSegmentationLib.network import tuning
from Testing.phantoms import small_phantom, write_phantoms


def generous(seed):
    """The gland as a hospital would draw it that includes 3 mm more on every slice."""
    return sitk.BinaryDilate(small_phantom(seed).gland, (2, 2, 0))


def dice(result, label):
    return psl.evaluate(result, label)["dice"]


def single_scans(path):
    return [atlas for atlas in psl.load_library(path).atlases if not atlas.is_template]


@pytest.fixture(scope="module")
def fine_tuned(tmp_path_factory):
    """A library that was briefly fine-tuned on two generous outlines."""
    path = tmp_path_factory.mktemp("fine_tuned") / "fine_tuned.atlas"
    psl.new_library(path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tuning, "UPDATES", 10)
        for seed in (1, 2):
            psl.add_atlas(path, small_phantom(seed).image, generous(seed))
    return path


@pytest.mark.slow
def test_the_networks_take_up_a_hospitals_way_of_drawing(fine_tuned):
    library, scan = psl.load_library(fine_tuned), small_phantom(3).image
    without_deltas = replace(library, atlases=tuple(replace(atlas, weight_delta=b"") for atlas in library.atlases))
    result, voted = psl.segment(scan, library=library), psl.segment(scan, library=without_deltas)
    assert dice(result, generous(3)) > dice(voted, generous(3)) + 0.02
    assert set(result.library["learned_from"]) == {atlas.id for atlas in single_scans(fine_tuned)}
    assert voted.library["learned_from"] == [] and voted.library["fingerprint"] != result.library["fingerprint"]
    assert 0.2 < result.library["network_share"] < 0.8
    assert sum(result.contributions.values()) == pytest.approx(1, abs=0.001)


@pytest.mark.slow
def test_another_scanners_scan_is_changed_less(fine_tuned):
    case = make_phantom(3, shape=(20, 100, 100), spacing_mm=(3.5, 1.0, 1.0))
    result, familiar = (psl.segment(scan, library=fine_tuned) for scan in (case.image, small_phantom(3).image))
    assert all(name.startswith("template") for name in result.contributions)
    assert dice(result, case.gland) > dice(familiar, small_phantom(3).gland) + 0.03


@pytest.mark.slow
def test_atlases_that_are_left_out_have_no_influence(fine_tuned):
    scan, templates = small_phantom(3).image, [atlas.id for atlas in psl.load_library().atlases]
    result, built_in = psl.segment(scan, library=fine_tuned, atlases=templates), psl.segment(scan)
    assert sitk.Hash(result.likelihood) == sitk.Hash(built_in.likelihood)


@pytest.mark.slow
def test_the_gain_is_measured_on_scans_left_out_in_turn(fine_tuned):
    gain = psl.measure_gain(fine_tuned)
    assert gain.scans == 2 and gain.dice_before + 0.02 < gain.dice_after < 0.98
    assert gain.bias_before < -10 and gain.bias_before < gain.bias_after
    assert f"{gain.dice_before:.3f} to {gain.dice_after:.3f}" in str(gain)
    library = psl.load_library(fine_tuned)
    assert psl.measure_gain(library.only(atlas.id for atlas in library.atlases[:-1])) is None


def test_a_weight_delta_depends_on_no_other_atlas(own, tmp_path):
    other = shutil.copy(own, tmp_path / "other.atlas")
    for path, seeds in ((own, (1, 2)), (other, (2,))):
        ids = [psl.add_atlas(path, small_phantom(seed).image, small_phantom(seed).gland) for seed in seeds]
        psl.remove_atlases(path, ids[:-1])
    assert single_scans(own)[0].weight_delta and own.read_bytes() == other.read_bytes()


def test_weight_deltas_are_averaged_and_a_lone_one_counts_by_half():
    rng, atlas = np.random.default_rng(0), psl.load_library().atlases[0]
    arrays = {"b": np.ones((30, 40), np.float16), "a": np.zeros(500, np.float16)}
    changes = [{name: rng.normal(0, scale, array.shape) for name, array in arrays.items()} for scale in (1, 2, 3)]
    atlases = [replace(atlas, weight_delta=pack_delta(change)) for change in changes]
    for name, array in arrays.items():
        mean, lone, own = np.mean([one[name] for one in changes], axis=0), changes[0][name] / 2, atlas.spacing_mm
        np.testing.assert_allclose(with_deltas(arrays, atlases, own)[name], array + mean, atol=0.55)
        np.testing.assert_allclose(with_deltas(arrays, atlases[:1], own)[name], array + lone, atol=0.14)


def test_cancelling_while_it_learns_leaves_the_library_as_it_was(own):
    def cancel(stage, done):
        if stage.startswith("Learning"):
            raise KeyboardInterrupt

    before = own.read_bytes()
    with pytest.raises(KeyboardInterrupt):
        psl.add_atlas(own, small_phantom(1).image, small_phantom(1).gland, progress=cancel)
    assert own.read_bytes() == before


def test_a_corrected_scan_replaces_the_old_one_with_its_weight_delta_and_keeps_its_note(own):
    added = psl.add_atlas(own, small_phantom(1).image, small_phantom(1).gland, note=" Ward\n3 ")
    (old,) = single_scans(own)
    with pytest.raises(psl.DuplicateScanError) as refusal:
        psl.add_atlas(own, small_phantom(1).image, generous(1))
    assert refusal.value.atlas_id == added
    assert psl.add_atlas(own, small_phantom(1).image, generous(1), replace=True) == added
    (new,) = single_scans(own)
    assert new.note == "Ward 3" and new.volume_ml > old.volume_ml and new.weight_delta not in (old.weight_delta, b"")


@pytest.mark.slow
def test_many_scans_are_learned_from_a_few_at_a_time(own, tmp_path, monkeypatch):
    monkeypatch.setattr(fine_tuning, "MOST_AT_ONCE", 2)
    ids = psl.add_atlases(own, *write_phantoms(tmp_path, (1, 2, 3)), "pz=1,tz=2")
    assert [atlas.id for atlas in single_scans(own)] == ids
    assert [bool(atlas.weight_delta) for atlas in single_scans(own)] == [False, True, True]
    psl.add_atlas(own, small_phantom(4).image, small_phantom(4).gland)
    assert [bool(atlas.weight_delta) for atlas in single_scans(own)] == [False, True, True, True]
    assert psl.learn_library(own) == 0 and all(atlas.weight_delta for atlas in single_scans(own))


def test_scans_that_an_earlier_release_added_are_learned_from_with_the_next(own):
    psl.add_atlas(own, small_phantom(1).image, small_phantom(1).gland)
    library = psl.load_library(own)
    save_library(replace(library, atlases=tuple(replace(atlas, weight_delta=b"") for atlas in library.atlases)), own)
    with zipfile.ZipFile(own) as archive:
        entries = json.loads(archive.read("library.json"))["atlases"]
    assert all(list(entry) == ["id", "is_template", "has_zones", "volume_ml"] for entry in entries)
    psl.add_atlas(own, small_phantom(2).image, small_phantom(2).gland)
    assert [bool(atlas.weight_delta) for atlas in single_scans(own)] == [True, True]


def test_a_library_without_networks_takes_scans_and_has_nothing_to_learn(copy):
    psl.add_atlas(copy, small_phantom(5).image, small_phantom(5).gland)
    assert psl.learn_library(copy) == 0 and not any(atlas.weight_delta for atlas in single_scans(copy))


def test_a_note_can_be_changed_and_changes_nothing_else(own):
    first, fingerprint = psl.load_library(own).atlases[0].id, psl.load_library(own).fingerprint
    psl.set_atlas_note(own, first, "große Drüse")
    assert psl.load_library(own).describe()["atlases"][0]["note"] == "große Drüse"
    assert psl.load_library(own).fingerprint == fingerprint
    for atlas_id, note, cause in ((first, "x" * 201, "200 characters"), ("scan-0", "x", "no atlas")):
        with pytest.raises(psl.InputError, match=cause):
            psl.set_atlas_note(own, atlas_id, note)
