"""The module in a real Slicer, whose path is in PROSTATE_SEG_SLICER. Each scenario gets a new one."""

import pytest

from Testing.slicer_app import launch

pytestmark = [pytest.mark.slow, launch.needs_slicer]


@pytest.mark.parametrize("name", launch.scenarios())
def test_scenario(name, tmp_path):
    code, output = launch.run(f"scenarios.{name}", tmp_path)
    assert code == 0 and "The scenario passed." in output, output[-6000:]
    assert "Traceback" not in output, f"Slicer did not start or quit cleanly: {output[-6000:]}"


@pytest.mark.parametrize(
    ("fault", "sign"), [("fail_in_a_slot", "ZeroDivisionError"), ("log_a_vtk_error", "logged"), ("hang", "Timeout")]
)
def test_a_fault_fails_its_scenario(fault, sign, tmp_path):
    code, output = launch.run(f"faults.{fault}", tmp_path)
    assert code != 0 and sign in output, output[-6000:]
