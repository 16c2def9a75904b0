"""Rewrite the table in docs/reference/parameters.md from the declarations: `python -m Testing.parameter_table`."""

import re
from pathlib import Path

from ProstateSegmentationLib.cli.options import allowed_values, shown
from ProstateSegmentationLib.parameters import DECLARATIONS, METHODS

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference" / "parameters.md"
HEADER = "| Option | In Python | Default | Paper preset | Values | Used by | Meaning |\n|---|---|---|---|---|---|---|\n"


def row(declaration):
    users = "all" if declaration.methods == METHODS else ", ".join(declaration.methods)
    cells = (
        f"`{declaration.option}`",
        f"`{declaration.name}`",
        shown(declaration.default),
        "paper" if declaration.name == "preset" else shown(declaration.default_for("paper")),
        allowed_values(declaration),
        f"{users}, if `{declaration.needs}` is on" if declaration.needs else users,
        declaration.help,
    )
    return f"| {' | '.join(cells)} |\n"


def current_page():
    table = HEADER + "".join(map(row, DECLARATIONS))
    before, after = re.split(r"(?m)^\| Option \|.*\n(?:\|.*\n)*", PAGE.read_text(encoding="utf-8"))
    return before + table + after


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
