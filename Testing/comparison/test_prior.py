import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.comparison.prior import check_prior, with_prior_outline
from ProstateSegmentationLib.errors import Flag
from ProstateSegmentationLib.imaging.geometry import image_like, volume_ml
from Testing.dicom_series import write_series
from Testing.real_scans import DATA, needs_real_scans
from Testing.shapes import result_of
from Testing.visits import centre_of, later_visit


def dice(one, other):
    return 2 * volume_ml((one != 0) & (other != 0)) / (volume_ml(one) + volume_ml(other))


def codes(flags):
    return [flag.code for flag in flags]


def rough(visit):
    """An automatic result whose outline is too small."""
    return result_of(sitk.Mask(visit.labels, sitk.BinaryErode(visit.labels != 0, (2, 2, 0))), visit.image)


@pytest.fixture(scope="module")
def stranger(phantom, prior):
    """Every phantom has the same pelvis, so this one is turned back to front."""
    image, zones = (
        image_like(sitk.GetArrayFromImage(one)[:, ::-1].copy(), one) for one in (phantom.image, phantom.zones)
    )
    return result_of(zones, image)


def test_the_outline_its_growth_and_its_lesions_are_carried_over(today, visit, prior):
    assert today.review == "automatic" and not today.quality.doubtful and not today.lesions
    assert dice(today.gland, visit.labels) > 0.97 and dice(today.zones == 2, visit.labels == 2) > 0.95
    assert today.volume_range_ml[0] < today.volume_ml < today.volume_range_ml[1]
    change, true_percent = psl.compare(today), 100 * (volume_ml(visit.labels) / prior.volume_ml - 1)
    assert true_percent > 14 and change.volume_change_percent == pytest.approx(true_percent, abs=2)
    low, high = change.volume_change_range_percent
    assert low < true_percent < high < low + 15
    for lesion, region in zip(today.prior.lesions, prior.lesions, strict=True):
        truth = visit.carried(region.mask)
        np.testing.assert_allclose(lesion.centre_lps, centre_of(truth), atol=1)
        assert dice(lesion.guide.image(), truth) > 0.8


def test_the_earlier_picture_lies_where_the_gland_is_today(today, prior):
    earlier, motion = today.prior, np.reshape(today.prior.to_today, (4, 4))
    assert volume_ml(earlier.gland) == pytest.approx(prior.volume_ml)
    np.testing.assert_allclose(centre_of(earlier.gland), centre_of(today.gland), atol=1)
    np.testing.assert_allclose((motion @ (*centre_of(prior.gland), 1))[:3], centre_of(earlier.gland), atol=1e-3)
    assert np.degrees(np.arccos((np.trace(motion[:3, :3]) - 1) / 2)) == pytest.approx(7, abs=2.5)


def test_any_voxel_order_and_very_fine_pixels_give_the_same_outline(visit, prior):
    earlier = result_of(*(sitk.DICOMOrient(image, "ASL") for image in (prior.zones, prior.scan.image)))
    factors, near = (3, 3, 1), np.s_[30:-30, 30:-30]
    image, labels = (
        sitk.Expand(visit.image[near], factors),
        sitk.Expand(visit.labels[near], factors, sitk.sitkNearestNeighbor),
    )
    fine = replace(visit, image=sitk.DICOMOrient(image, "RPI"), labels=sitk.DICOMOrient(labels, "RPI"))
    assert dice(with_prior_outline(rough(fine), earlier).gland, fine.labels) > 0.96


def test_a_coil_and_other_voxels_do_not_matter(phantom, prior):
    visit = later_visit(phantom.image, phantom.zones, kind="coil")
    assert dice(with_prior_outline(rough(visit), prior).gland, visit.labels) > 0.95


def test_after_a_resection_the_ordinary_outline_takes_over_and_the_result_is_doubtful(phantom, prior):
    visit = later_visit(phantom.image, phantom.zones, kind="resection", growth=1)
    result = with_prior_outline(result_of(visit.labels, visit.image), prior)
    true_ml = volume_ml(visit.labels)
    assert true_ml < 0.85 * prior.volume_ml and result.volume_ml < (true_ml + prior.volume_ml) / 2
    assert result.quality.doubtful and "prior_changed" in codes(result.flags)
    assert psl.compare(result).volume_change_range_percent[0] < 100 * (true_ml / prior.volume_ml - 1)


def test_what_a_cut_off_prior_lacks_comes_from_today_and_no_change_is_given(phantom, visit):
    part = psl.from_outline(phantom.image[:, :, :13], phantom.zones[:, :, :13], labels="pz=1,tz=2")
    result = with_prior_outline(result_of(visit.labels, visit.image), part)
    assert part.is_cut_off and 0.3 < result.prior.carried_share < 0.9 and dice(result.gland, visit.labels) > 0.96
    assert psl.compare(result).volume_change_percent is None


def test_a_doubtful_prior_outline_makes_todays_doubtful(visit, prior):
    doubtful = replace(
        prior, approval=None, quality=replace(prior.quality, doubtful=True, flags=(Flag("uncertain", ""),))
    )
    assert codes(with_prior_outline(rough(visit), doubtful).flags) == ["prior_doubtful"]


def test_another_anatomy_is_not_used_unless_the_user_vouches_for_it(visit, stranger):
    plain = rough(visit)
    result = with_prior_outline(plain, stranger)
    assert (result.prior, result.quality.doubtful, codes(result.flags)) == (None, True, ["prior_mismatch"])
    assert sitk.Hash(result.gland) == sitk.Hash(plain.gland)
    assert not psl.with_prior(result, None).quality.doubtful
    vouched = with_prior_outline(plain, stranger, same_patient=True)
    assert codes(vouched.warnings) == ["prior_unlike"] and sitk.Hash(vouched.gland) == sitk.Hash(plain.gland)
    low, high = psl.compare(vouched).volume_change_range_percent
    assert high - low > 25


def test_identifiers_and_dates_are_checked_and_give_the_interval(phantom, visit, stranger, tmp_path):
    def study(name, image, labels, **tags):
        write_series(image, tmp_path / name, **tags)
        return result_of(labels, tmp_path / name)

    earlier = study("earlier", phantom.image, phantom.zones, StudyDate="20200101")
    later = study("later", visit.image, visit.labels, StudyDate="20210201", PatientID="OTHER")
    with pytest.raises(psl.OtherPatientError, match="another patient ID") as refusal:
        psl.segment(later.scan, prior=earlier)
    assert "OTHER" not in str(refusal.value)
    assert psl.with_prior(later, earlier, same_patient=True).prior.interval_days == 397
    with pytest.raises(psl.InputError, match="dated after"):
        check_prior(earlier.scan, later, same_patient=True)
    with pytest.raises(psl.InputError, match="from_outline"):
        check_prior(later.scan, "earlier.seg.nrrd")
    namesake = study("namesake", stranger.scan.image, stranger.zones, PatientID="OTHER")
    assert psl.with_prior(later, namesake).prior is None


def test_comparing_leaves_the_outline_and_its_range_holds_the_registrations_figure_too(visit, prior):
    approved = psl.approve(rough(visit))
    result = psl.with_prior(approved, prior)
    assert sitk.Hash(result.gland) == sitk.Hash(approved.gland) and not result.is_approved
    change = psl.compare(result)
    assert (
        change.volume_change_percent
        < 0
        < 100 * (volume_ml(visit.labels) / prior.volume_ml - 1)
        < change.volume_change_range_percent[1]
    )


def test_psa_density_changes_with_both_the_psa_and_the_volume(today, prior):
    assert psl.compare(today).psa_density_change_percent is None
    change = psl.compare(psl.with_psa(today, 7))
    assert change.psa_density_change_percent == pytest.approx(100 * (7 / today.volume_ml / (5 / prior.volume_ml) - 1))
    low, high = change.psa_density_change_range_percent
    assert low < change.psa_density_change_percent < high


def test_all_of_it_is_stored(today):
    result = psl.approve(psl.with_precise(psl.take_over_lesion(today, "Left"), 4))
    again = psl.from_stored(json.loads(json.dumps(psl.to_stored(result))), result.scan)
    assert again.is_approved and psl.compare(again).as_dict() == psl.compare(result).as_dict()
    assert not psl.with_precise(again, 3).is_approved


@needs_real_scans
@pytest.mark.slow
def test_a_real_repeat_shows_no_change_and_another_patient_is_not_used():
    study = DATA / "dicom" / "study"
    first = psl.approve(psl.segment(study, series="6"))
    repeat = psl.segment(study, series="10", prior=first)
    assert abs(psl.compare(repeat).volume_change_percent) < 2 and repeat.prior.carried_share > 0.95
    other = psl.segment(DATA / "radboud" / "images" / "radboud34.nii.gz", prior=first)
    assert other.prior is None and "prior_mismatch" in codes(other.flags)


def test_comparing_again_keeps_the_score_and_takes_on_and_drops_the_priors_doubt(visit, prior):
    scored = psl.with_precise(psl.with_prior(result_of(visit.labels, visit.image), prior), 3)
    quality = replace(prior.quality, doubtful=True, flags=(Flag("uncertain", "Weak."),))
    again = psl.with_prior(scored, replace(prior, quality=quality, approval=None))
    assert (again.prior.precise, [flag.code for flag in again.flags]) == (3, ["prior_doubtful"])
    assert not psl.with_prior(again, prior).quality.doubtful
