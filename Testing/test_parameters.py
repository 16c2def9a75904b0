import pickle
from dataclasses import replace

import pytest

from ProstateSegmentationLib import InputError, Parameters
from ProstateSegmentationLib.parameters import DECLARATIONS

NUMERIC = [declaration for declaration in DECLARATIONS if declaration.minimum is not None]


def test_the_paper_preset_has_the_published_values_and_yields_to_given_ones():
    paper = Parameters(preset="paper")
    assert (paper.window, paper.lambda_, paper.gamma_a, paper.gamma_i, paper.tau) == (15, 1e-4, 1e-6, 1e-7, 1 / 128)
    assert (paper.method, paper.atlas_count, paper.level_set) == ("sda-cl-fl", 9, False)
    assert Parameters(preset="paper", window=3).window == 3


@pytest.mark.parametrize(
    "copy", [lambda one: one, lambda one: Parameters(**one.as_dict()), lambda one: pickle.loads(pickle.dumps(one))]
)
def test_replacing_the_preset_gives_that_preset_and_keeps_what_was_chosen(copy):
    assert replace(copy(Parameters()), preset="paper") == Parameters(preset="paper")
    assert replace(copy(Parameters(preset="paper")), preset="default") == Parameters()
    assert replace(copy(Parameters(window=3)), preset="paper") == Parameters(preset="paper", window=3)
    defaults = {"window": 5, "lambda_": 0.01, "method": "auto", "atlas_count": 0}
    assert replace(copy(Parameters()), preset="paper", **defaults).as_dict().items() >= defaults.items()
    assert not replace(copy(Parameters(level_set_gamma=6, level_set=False)), window=3).level_set


def test_a_setting_of_the_level_set_turns_it_on_unless_it_is_turned_off():
    assert Parameters(level_set_gamma=6).level_set and not Parameters(window=3).level_set
    assert not Parameters(level_set_gamma=6, level_set=False).level_set


@pytest.mark.parametrize("declaration", NUMERIC, ids=lambda declaration: declaration.name)
def test_a_number_is_accepted_at_its_limits_and_refused_by_name_beyond_them(declaration):
    for value in (declaration.minimum, declaration.maximum):
        assert getattr(Parameters(**{declaration.name: value}), declaration.name) == value
    for value in (declaration.minimum - 1, declaration.maximum + 1, float("nan"), "3", None, True):
        with pytest.raises(InputError, match=declaration.option[2:]):
            Parameters(**{declaration.name: value})


@pytest.mark.parametrize("values", [{"method": "best"}, {"windw": 3}, {"window": 2.5}, {"level_set": "no"}])
def test_unknown_names_and_wrong_kinds_are_refused(values):
    with pytest.raises(InputError):
        Parameters(**values)


def test_a_parameter_is_in_use_only_under_its_methods_and_switch():
    def used(**values):
        return {declaration.name for declaration in DECLARATIONS if Parameters(**values).uses(declaration)}

    assert used(level_set=True) == {declaration.name for declaration in DECLARATIONS}
    assert "lambda_" in used(method="cl") - used(method="vote")
    assert not {"gamma_a", "level_set_step"} & used(method="sda-cl", level_set=False)
