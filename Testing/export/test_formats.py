"""The table of formats agrees with `Outputs`, and is light to import."""

import subprocess
import sys
from dataclasses import fields

import pytest

from ProstateSegmentationLib import InputError, Outputs
from ProstateSegmentationLib.export.formats import DICOM_FORMATS, FORMATS, OUTPUTS, PRESETS, check_formats


def test_the_table_names_only_what_exists():
    assert set(OUTPUTS) <= {field.name for field in fields(Outputs)}
    assert {file.keyword for one in FORMATS.values() for file in one.files} <= set(OUTPUTS)
    assert {key for preset in PRESETS.values() for key in preset.formats} <= set(FORMATS)
    assert DICOM_FORMATS == ("seg", "rtstruct", "sr", "pages")


@pytest.mark.parametrize("stem", ["", "case"])
def test_no_two_formats_share_a_file(tmp_path, stem):
    paths = Outputs.in_folder(FORMATS, tmp_path, stem).paths()
    assert len(set(paths)) == len(paths) == sum(len(one.files) for one in FORMATS.values()) - 1
    assert len(Outputs.in_folder(["nifti"], tmp_path, stem, has_zones=False).paths()) == 1


def test_a_choice_may_name_presets_and_a_callers_own_keys():
    assert check_formats(" SR, seg,,sr") == ("seg", "sr")
    assert check_formats(["planning", "scan"], [*DICOM_FORMATS, "scan"]) == ("rtstruct", "scan")
    with pytest.raises(InputError, match="no export 'stl'; choose among seg, rtstruct, sr, pages, pacs, planning"):
        check_formats("stl", DICOM_FORMATS)


def test_the_table_imports_nothing_heavy():
    code = "import sys, ProstateSegmentationLib.export.formats; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
