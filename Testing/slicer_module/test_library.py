"""The atlases in the panel, and Add to my library."""

import re

import numpy as np
import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.atlas.library import PATIENT_IMAGE_NOTICE, load_library
from Testing.fine_tuning import short_fine_tuning  # noqa: F401
from Testing.phantoms import small_phantom


def test_atlases_can_be_chosen_and_their_shares_are_shown(user, quick, outline):
    library, ids = user.panel.library, [atlas.id for atlas in load_library().atlases]
    user.expand(library)
    assert library.automatic.checked and quick.received()["atlases"] is None and not library.notice.visible
    assert list(user.rows(library.table)) == ids and not library.remove.enabled
    user.tick(library.table, ids[0], False)
    user.press(user.panel.scan.segment)
    assert quick.received()["atlases"] == ids[1:] and not library.automatic.checked
    assert [row.text(2) for row in user.rows(library.table).values()][:3] == ["", "100%", ""]
    user.click(library.automatic)
    assert user.panel.settings.method_options()["atlases"] is None


def test_a_damaged_library_is_reported_and_never_silently_replaced(user, volume, tmp_path):
    library = user.panel.library
    (tmp_path / "broken.atlas").write_text("broken")
    user.expand(library)
    user.click(library.open, tmp_path / "broken.atlas")
    assert "damaged" in library.notice.text
    user.press(user.panel.scan.segment)
    assert "damaged" in user.panel.scan.activity.message.text
    user.pick(library.chooser, "Built-in")
    user.press(user.panel.scan.segment)
    assert user.panel.outline


def test_a_library_is_made_added_to_validated_and_pruned(user, scans, small_scan, outline, tmp_path):
    library, teaching, path = user.panel.library, user.panel.teaching, tmp_path / "ward 3.atlas"
    truth = sitk.GetArrayFromImage(small_scan.gland) != 0
    scans.paint(outline, truth)
    scans.paint(outline, ~truth, erase=True)
    user.press(teaching.add, False)
    assert not list(tmp_path.iterdir())
    user.expand(library)
    user.press(library.new, path.with_suffix(""))
    user.press(teaching.add, True)
    (added,) = [atlas for atlas in load_library(path).atlases if not atlas.is_template]
    assert added.has_zones and added.volume_ml == pytest.approx(outline.measurements["volume_ml"], abs=0.06)
    assert library.notice.text == PATIENT_IMAGE_NOTICE and "ward 3" in library.widget.text
    scans.paint(outline, np.s_[:, :, :24], erase=True)
    user.press(teaching.add, True, False)
    assert "already holds this scan" in user.app.asked[-1] and "keeps its earlier" in teaching.activity.message.text
    assert load_library(path).atlases[-1].volume_ml == added.volume_ml
    user.press(teaching.add, True, True)
    (replaced,) = [atlas for atlas in load_library(path).atlases if not atlas.is_template]
    assert replaced.volume_ml == pytest.approx(outline.measurements["volume_ml"], abs=0.06) != added.volume_ml

    user.press(library.validate)
    assert added.id in library.activity.message.text and user.rows(library.table)[added.id].text(3) == "0.50 suspect"
    user.press(library.templates, tmp_path / "shared.atlas")
    assert "too few" in library.activity.message.text and not (tmp_path / "shared.atlas").exists()
    user.rows(library.table)[added.id].setSelected(True)
    user.press(library.remove, True)
    assert added.id not in user.rows(library.table) and not load_library(path).holds_patient_images


def test_a_corrected_result_joins_a_new_library_that_the_next_scene_uses(
    real_user, slicer, scans, small_scan, tmp_path
):
    user, panel = real_user, real_user.panel
    truth = sitk.GetArrayFromImage(small_scan.gland) != 0

    def segment():
        scans.load_volume(small_scan.path)
        panel.settings.set("parameters", {"method": "vote", "atlas_count": 2})
        user.press(panel.scan.segment)
        return panel.outline

    outline = segment()
    scans.paint(outline, truth)
    scans.paint(outline, ~truth, erase=True)
    user.press(panel.teaching.add, True)
    assert PATIENT_IMAGE_NOTICE in user.app.asked[0]
    assert (tmp_path / "ProstateSegmentation" / "my-library.atlas").is_file()

    slicer.mrmlScene.Clear(0)
    result = segment().result()
    (warning,) = result.warnings
    assert warning.code == "in_library" and warning.message in panel.result.notes.text
    assert not any(name.startswith("scan-") for name in result.contributions)


def test_adding_can_be_cancelled_and_then_shows_the_gain(user, scans, small_scan, outline, tmp_path):
    teaching, path = user.panel.teaching, tmp_path / "mine.atlas"
    psl.new_library(path)
    psl.add_atlas(path, small_phantom(7).image, small_phantom(7).gland)
    user.panel.settings.choose_library(str(path))
    truth, before = sitk.GetArrayFromImage(small_scan.gland) != 0, path.read_bytes()
    scans.paint(outline, truth)
    scans.paint(outline, ~truth, erase=True)
    user.wait()
    user.click(teaching.add, True)
    user.press(teaching.activity.cancel)
    assert teaching.activity.message.text == "Cancelled." and path.read_bytes() == before
    user.press(teaching.add, True)
    assert "Added to mine.atlas" in teaching.activity.message.text
    assert "On 2 of your scans, each left out in turn" in teaching.activity.message.text


def test_each_atlas_has_a_picture_a_note_and_its_share_beside_the_networks(real_user, scans, small_scan, tmp_path):
    user, library, path = real_user, real_user.panel.library, tmp_path / "mine.atlas"
    psl.new_library(path)
    added = psl.add_atlas(path, small_phantom(7).image, small_phantom(7).gland, note="first")
    user.panel.settings.choose_library(str(path))
    scans.load_volume(small_scan.path)
    user.press(user.panel.scan.segment)
    user.expand(library)
    user.wait_until(lambda: not any(row.icon(0).isNull() for row in user.rows(library.table).values()))
    rows = user.rows(library.table)
    assert next(iter(rows)) == added and rows[added].text(4) == "first"
    network = re.fullmatch(r"The network, fine-tuned on 1 of your scans, gave (\d+)% of .*", library.network.text)
    assert int(network[1]) + sum(int(row.text(2)[:-1] or 0) for row in rows.values()) == pytest.approx(100, abs=2)

    rows[added].setSelected(True)
    user.settle()
    assert library.note.text == "first"
    user.type(library.note, "<b>large</b>")
    user.press(library.save_note)
    assert load_library(path).atlases[-1].note == user.rows(library.table)[added].text(4) == "<b>large</b>"
