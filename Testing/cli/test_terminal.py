import io
import sys
import types

import pytest

from ProstateSegmentationLib.cli.terminal import progress_display, say


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown(monkeypatch, stream):
    monkeypatch.setattr(sys, "stderr", stream)
    with progress_display() as progress:
        for stage, done in (("Finding", 0), ("Finding", 0.2), ("Fusing", 0.5)):
            progress(stage, done)
    return stream.getvalue()


def test_a_log_gets_one_line_for_each_stage(monkeypatch):
    assert shown(monkeypatch, io.StringIO()) == "[  0%] Finding\n[ 50%] Fusing\n"


def test_a_terminal_gets_a_bar(monkeypatch):
    monkeypatch.delitem(sys.modules, "slicer", raising=False)
    text = shown(monkeypatch, Terminal())
    assert "\rFusing" in text and " 50%|" in text and "\n" not in text


@pytest.mark.parametrize(("name", "module"), [("slicer", types.ModuleType("slicer")), ("tqdm", None)])
def test_a_terminal_gets_plain_lines_in_slicer_or_without_tqdm(monkeypatch, name, module):
    monkeypatch.setitem(sys.modules, name, module)
    assert shown(monkeypatch, Terminal()) == "[  0%] Finding\n[ 50%] Fusing\n"


def test_a_file_name_can_neither_steer_nor_break_the_terminal(monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    say("a\x1b[2J\u524d")
    assert sys.stderr.buffer.getvalue().strip() == rb"a\x1b[2J\u524d"
