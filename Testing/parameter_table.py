"""Rewrite the table in docs/reference/parameters.md from the declarations: `python -m Testing.parameter_table`."""

import re
from pathlib import Path

from ProstateSegmentationLib.cli.options import allowed_values, shown
from ProstateSegmentationLib.parameters import DECLARATIONS

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference" / "parameters.md"
HEADER = "| Option | Default | Values | Meaning |\n|---|---|---|---|\n"


def row(declaration):
    default = shown(declaration.default)
    if declaration.published is not None:
        default += f" ({shown(declaration.published)})"
    return f"| `{declaration.option}` | {default} | {allowed_values(declaration)} | {declaration.help} |\n"


def current_page():
    table = HEADER + "".join(map(row, DECLARATIONS))
    before, after = re.split(r"(?m)^\| Option \|.*\n(?:\|.*\n)*", PAGE.read_text(encoding="utf-8"))
    return before + table + after


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
