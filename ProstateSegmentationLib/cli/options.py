"""Options that several commands share. Those of the parameters come from their declarations."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

from ..parameters import DECLARATIONS, Declaration, Parameters
from .terminal import say

Subparsers: TypeAlias = "argparse._SubParsersAction"

# Slicer's console and a pipe on Windows cannot print Greek letters.
_ASCII = str.maketrans({"λ": "lambda", "γ": "gamma", "τ": "tau"})


def add_command(subparsers: Subparsers, name: str, summary: str) -> argparse.ArgumentParser:
    return subparsers.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number such as 6.5") from None


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


_READERS: dict[type, tuple[Any, str]] = {str: (str, "NAME"), int: (count, "N"), float: (number, "X")}


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def add_scan_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--series", metavar="UID", help="the series to read from a DICOM folder that has several")
    parser.add_argument("--frame", metavar="N", type=count, help="the volume to read from a 4D file")


def add_labels_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--labels", metavar="MEANING", help="what the label values mean: pz=1,tz=2, gland=1 or lesion=3"
    )


def shown(value: object) -> str:
    """A parameter's value as the help and the manual print it."""
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:g}" if isinstance(value, float) else str(value)


def allowed_values(declaration: Declaration) -> str:
    if declaration.minimum is None:
        return ", ".join(declaration.choices or ("on", "off"))
    return f"{declaration.minimum:g} to {declaration.maximum:g} {declaration.unit}".rstrip()


def add_method_options(parser: argparse.ArgumentParser) -> None:
    """The library, the atlases and every declared parameter."""
    group = parser.add_argument_group("method")
    group.add_argument("--library", metavar="LIB", type=Path, help="an atlas library (default: the built-in one)")
    group.add_argument(
        "--atlases", metavar="ID,ID", type=_names, action="extend", help="choose among these atlases only"
    )
    add_parameter_options(group, DECLARATIONS)


def add_parameter_options(group: argparse._ActionsContainer, declarations: Iterable[Declaration]) -> None:
    for declaration in declarations:
        text = f"{declaration.help} ({allowed_values(declaration)}; default {shown(declaration.default)})"
        common: dict[str, Any] = {"dest": declaration.name, "help": text.translate(_ASCII).replace("%", "%%")}
        kind = type(declaration.default)
        if kind is bool:
            group.add_argument(declaration.option, action=argparse.BooleanOptionalAction, **common)
        else:
            read, metavar = _READERS[kind]
            group.add_argument(declaration.option, type=read, metavar=metavar, **common)


def read_parameters(arguments: argparse.Namespace) -> Parameters:
    """The checked parameters. It says so if one that was given has no effect."""
    given = {d: value for d in DECLARATIONS if (value := getattr(arguments, d.name, None)) is not None}
    parameters = Parameters(**{declaration.name: value for declaration, value in given.items()})
    for declaration in given:
        if not parameters.uses(declaration):
            say(f"Note: {declaration.option} has no effect with these settings.")
    return parameters
