import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.atlas.library import BUILT_IN, save_library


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
    library = psl.load_library(Path(__file__).parents[1] / "released" / "library-0.1.0.atlas")
    assert [(atlas.is_template, atlas.has_zones) for atlas in library.atlases] == [(False, True), (False, False)]
    result = psl.segment(phantom.image, library=library)
    assert psl.evaluate(result.gland, phantom.gland)["dice"] > 0.85
    assert result.zones is not None


def test_an_outdated_model_is_left_to_be_learned_again(tmp_path):
    old = rewritten(BUILT_IN, tmp_path / "old.atlas", lambda index: index["models"].update(projection=0))
    assert set(psl.load_library(old).models) == {"thumbnails", "priors", "appearance"}
