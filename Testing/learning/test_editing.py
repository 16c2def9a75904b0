import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.atlas.selection import choose, mean_thumbnail
from Testing.phantoms import small_phantom


def add(path, seed):
    return psl.add_atlas(path, small_phantom(seed).image, small_phantom(seed).gland)


def ids(path):
    return {atlas.id for atlas in psl.load_library(path).atlases}


def test_adding_and_removing_an_atlas_restores_the_file_exactly(own):
    before = own.read_bytes()
    added = add(own, 1)
    assert ids(own) == ids(None) | {added}
    assert psl.load_library(own).holds_patient_images
    psl.remove_atlases(own, [added])
    assert own.read_bytes() == before


def test_the_very_first_local_atlas_is_chosen_beside_the_templates(own):
    added, library = add(own, 1), psl.load_library(own)
    chosen = [atlas.id for atlas, _ in choose(library, mean_thumbnail(psl.load_library()), 8)]
    assert chosen.count(added) == 2 and len(set(chosen)) == 7


def shifted(image, voxels):
    moved = sitk.GetImageFromArray(np.roll(sitk.GetArrayFromImage(image), voxels, axis=(1, 2)))
    moved.CopyInformation(image)
    return moved


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (psl.new_library, "exists"),
        (lambda path: add(path, 1), "already holds"),
        (
            lambda path: psl.add_atlas(path, small_phantom(2).image, shifted(small_phantom(2).gland, 16)),
            "mm from the prostate",
        ),
        (lambda path: psl.add_atlas(path, small_phantom(2).image, small_phantom(2).zones), "labels"),
        (lambda path: psl.remove_atlases(path, ["scan-0"]), "no atlas 'scan-0'"),
        (lambda path: psl.remove_atlases(path, ids(path)), "keep at least one"),
        (lambda path: psl.export_templates(path, path.with_name("out.atlas")), "too few"),
    ],
)
def test_a_refused_change_leaves_the_library_as_it_was(own, action, cause):
    add(own, 1)
    before = own.read_bytes()
    with pytest.raises(psl.InputError, match=cause):
        action(own)
    assert own.read_bytes() == before


def test_writers_at_the_same_time_lose_nothing(own):
    with ThreadPoolExecutor(4) as pool:
        added = set(pool.map(lambda seed: add(own, seed), (1, 2, 3, 4)))
    assert len(added) == 4 and ids(own) == ids(None) | added


@pytest.mark.slow
def test_a_writer_killed_halfway_leaves_the_library_whole_and_unlocked(own):
    before = own.read_bytes()
    script = (
        "import os, sys, numpy, ProstateSegmentationLib as psl\n"
        "numpy.savez = lambda *a, **k: os._exit(9)\n"
        "psl.remove_atlases(sys.argv[1], [sys.argv[2]])"
    )
    assert subprocess.run([sys.executable, "-c", script, own, min(ids(own))]).returncode == 9
    assert own.read_bytes() == before
    assert add(own, 1) in ids(own)
    assert not list(own.parent.glob(".partial-*"))


@pytest.mark.slow
def test_ten_scans_export_as_templates_that_show_no_patient(own, tmp_path):
    for seed in range(1, 11):
        add(own, seed)
    psl.export_templates(own, tmp_path / "shared.atlas", count=1)
    exported = psl.load_library(tmp_path / "shared.atlas")
    assert not exported.holds_patient_images
    assert len(exported.atlases) == len(ids(None)) + 1
    assert set(exported.models["thumbnails"]) == {atlas.id for atlas in exported.atlases}
