import io
import json
import pickle
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.atlas.library import BUILT_IN, save_library
from ProstateSegmentationLib.network.appearance import AppearanceModel, join
from Testing.phantoms import small_phantom

RELEASED = Path(__file__).parents[1] / "released"


def rewritten(source, target, change=lambda index: None, members=()):
    with zipfile.ZipFile(source) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    index = json.loads(contents["library.json"])
    change(index)
    with zipfile.ZipFile(target, "w") as archive:
        for name, data in {**contents, "library.json": json.dumps(index), **dict(members)}.items():
            archive.writestr(name, data)
    return target


def test_the_built_in_library_is_small_credited_and_shows_no_patient():
    library = psl.load_library()
    assert BUILT_IN.stat().st_size < 15e6
    assert "Prostate-3T" in library.credit and "CC BY 3.0" in library.credit
    assert not library.holds_patient_images
    assert all(atlas.has_zones for atlas in library.atlases)
    assert set(library.models) == {"thumbnails", "projection", "priors", "appearance"}


def test_saving_and_loading_changes_nothing(tmp_path):
    save_library(psl.load_library(), tmp_path / "again.atlas")
    again = psl.load_library(tmp_path / "again.atlas")
    assert (again.atlases, again.fingerprint) == (psl.load_library().atlases, psl.load_library().fingerprint)
    assert again.only([again.atlases[0].id]).fingerprint != again.fingerprint


@pytest.mark.parametrize("position", [0.0001, 0.1, 0.5, 0.9])
@pytest.mark.parametrize("damage", ["cut", "flip"])
def test_a_damaged_library_is_refused(tmp_path, damage, position):
    data = bytearray(BUILT_IN.read_bytes())
    at = int(position * len(data))
    data[at] ^= 0xFF
    (tmp_path / "bad.atlas").write_bytes(data[:at] if damage == "cut" else data)
    with pytest.raises(psl.InputError, match="damaged"):
        psl.load_library(tmp_path / "bad.atlas")


@pytest.mark.parametrize("change", [lambda i: i.update(version=2), lambda i: i["models"].update(priors=99)])
def test_a_newer_library_is_refused_as_such(tmp_path, change):
    with pytest.raises(psl.InputError, match="newer release"):
        psl.load_library(rewritten(BUILT_IN, tmp_path / "new.atlas", change))


def test_a_sound_archive_with_a_broken_atlas_is_refused(tmp_path):
    atlas = psl.load_library().atlases[0]
    with pytest.raises(psl.InputError, match="damaged"):
        psl.load_library(
            rewritten(BUILT_IN, tmp_path / "b.atlas", members={f"atlases/{atlas.id}.npz": atlas.packed[:999]})
        )


def test_a_pickle_is_never_loaded(tmp_path):
    packed = io.BytesIO()
    np.savez(packed, samples=np.array([{"any": "object"}]))
    with pytest.raises(psl.InputError, match="damaged"):
        psl.load_library(rewritten(BUILT_IN, tmp_path / "p.atlas", members={"models/priors.npz": packed.getvalue()}))


@pytest.mark.slow
def test_a_version_1_library_segments_from_its_sources_alone(phantom):
    """Promise: this file, which holds two synthetic scans and no models, opens in every later release."""
    library = psl.load_library(RELEASED / "library-0.1.0.atlas")
    assert [(atlas.is_template, atlas.has_zones) for atlas in library.atlases] == [(False, True), (False, False)]
    result = psl.segment(phantom.image, library=library)
    assert psl.evaluate(result.gland, phantom.gland)["dice"] > 0.85
    assert result.zones is not None


def test_an_outdated_model_is_left_to_be_learned_again(tmp_path):
    old = rewritten(BUILT_IN, tmp_path / "old.atlas", lambda index: index["models"].update(projection=0))
    assert set(psl.load_library(old).models) == {"thumbnails", "priors", "appearance"}


def test_an_older_network_is_kept_through_an_edit(tmp_path):
    old = rewritten(BUILT_IN, tmp_path / "old.atlas", lambda index: index["models"].update(appearance=0))
    psl.remove_atlases(old, [psl.load_library(old).atlases[0].id])
    kept, built_in = (psl.load_library(path).models["appearance"] for path in (old, None))
    assert kept.keys() == built_in.keys()
    assert all(np.array_equal(kept[name], built_in[name]) for name in kept)


def test_a_network_of_another_architecture_runs_after_saving(tmp_path):
    """One that shrinks by 3 and enlarges again, so each voxel gets the brightest of its block added."""
    head = np.zeros((1, 1, 1, 8, 12), np.float32)
    head[..., 0, 1::3] = 1
    weights = join([{"head.kernel": head, "head.bias": np.zeros(12, np.float32)}])
    steps = ((3, 1, 1), "merge", "head")
    save_library(replace(psl.load_library(), models={"appearance": weights}, architecture=steps), tmp_path / "n.atlas")
    library = psl.load_library(tmp_path / "n.atlas")
    image = np.full((6, 2, 2), 0.5, np.float32)
    image[0] = 1.5
    gland = AppearanceModel(library.models["appearance"], library.architecture).views(image)[0, :, 0, 0, 0]
    np.testing.assert_allclose(gland, 1 - 1 / (2 + np.exp([7, 3.5, 3.5, 0, 0, 0])), rtol=1e-5)


def test_a_loaded_library_cannot_be_changed_but_can_be_sent_to_another_process():
    library = psl.load_library()
    with pytest.raises(TypeError):
        library.models["priors"] = {}
    with pytest.raises(ValueError, match="read-only"):
        library.models["projection"]["mean"][0] = 0
    assert pickle.loads(pickle.dumps(library)).fingerprint == library.fingerprint


@pytest.mark.slow
def test_no_call_depends_on_an_earlier_one_when_a_model_is_missing(phantom):
    used, fresh = (psl.load_library(RELEASED / "library-0.1.0.atlas") for _ in range(2))
    psl.segment(phantom.image, library=used, atlases=[used.atlases[1].id])
    after, first = (psl.segment(phantom.image, library=library) for library in (used, fresh))
    assert sitk.Hash(after.gland) == sitk.Hash(first.gland)
    assert after.library == first.library and not used.models


@pytest.mark.slow
def test_a_library_of_release_0_2_0_opens_whole(phantom):
    """It holds one synthetic scan, and every model but the network."""
    library = psl.load_library(RELEASED / "library-0.2.0.atlas")
    assert (library.fingerprint, library.credit) == ("09488fa4ff442208", "Synthetic")
    assert set(library.models) == {"thumbnails", "projection", "priors"}
    assert psl.evaluate(psl.segment(phantom.image, library=library), phantom.gland)["dice"] > 0.85


@pytest.mark.slow
def test_a_library_of_release_0_3_0_opens_whole_and_draws_what_it_drew(tmp_path):
    """It holds one template, one network, and one synthetic scan with its note and weight delta."""
    library = psl.load_library(RELEASED / "library-0.3.0.atlas")
    assert (library.fingerprint, library.atlases[1].note) == ("4a2405c938f97891", "große Drüse")
    result = psl.segment(small_phantom(3).image, library=library)
    assert result.library["learned_from"] == ["scan-fe4f8083"]
    # Without the delta it is 52.3 mL.
    assert result.volume_ml == pytest.approx(55.37, abs=0.3)
    save_library(library, tmp_path / "again.atlas")
    assert psl.load_library(tmp_path / "again.atlas").atlases == library.atlases


@pytest.mark.slow
def test_a_missing_projection_is_learned_without_scikit_learn(tmp_path, monkeypatch):
    for name in {"sklearn", *(name for name in sys.modules if name.startswith("sklearn."))}:
        monkeypatch.setitem(sys.modules, name, None)
    old = rewritten(RELEASED / "library-0.2.0.atlas", tmp_path / "old.atlas", lambda i: i["models"].pop("projection"))
    assert psl.evaluate(psl.segment(small_phantom(7).image, library=old), small_phantom(7).gland)["dice"] > 0.8
