import pytest

from ProstateSegmentationLib.cli import build_parser
from ProstateSegmentationLib.cli.options import read_parameters
from ProstateSegmentationLib.parameters import DECLARATIONS, Parameters
from Testing.parameter_table import PAGE, current_page


def parameters(*words, command="segment"):
    return read_parameters(build_parser().parse_args([command, "in", "-o", "out", *words]))


@pytest.mark.parametrize("command", ["segment", "batch"])
def test_every_declared_parameter_has_an_option_that_sets_it(command):
    for declaration in DECLARATIONS:
        if isinstance(declaration.default, bool):
            value = not declaration.default
            words = [declaration.option if value else f"--no-{declaration.option[2:]}"]
        else:
            value = declaration.choices[-1] if declaration.choices else declaration.maximum
            words = [declaration.option, str(value)]
        assert parameters(*words, command=command) == Parameters(**{declaration.name: value})


def test_options_that_are_not_given_follow_the_preset():
    assert parameters() == Parameters()
    assert parameters("--preset", "paper", "--window", "3") == Parameters(preset="paper", window=3)


def test_an_option_that_the_method_ignores_is_pointed_out(capsys):
    parameters("--method", "cl", "--lambda", "0.5", "--tau", "1")
    assert capsys.readouterr().err == "Note: --tau has no effect with these settings.\n"


def test_the_manuals_table_is_up_to_date():
    assert PAGE.read_text(encoding="utf-8") == current_page(), "run `python -m Testing.parameter_table`"
