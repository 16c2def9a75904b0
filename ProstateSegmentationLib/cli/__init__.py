"""The `prostate-seg` command. Each subcommand has a file, which imports nothing heavy until it runs."""

import argparse
import atexit
import gc
import os
import signal
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from .. import __version__
from .._shared.startup import defer_unused_numpy_modules
from ..errors import InputError
from .options import Subparsers
from .signals import termination_as_interrupt
from .terminal import say

_COMMANDS = ("demo", "segment", "measure", "batch", "listen", "library", "contour", "evaluate")


class _StoreOnce(argparse.Action):
    """argparse's own action lets a repeated option drop its first value in silence."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, values: Any, option: str | None = None
    ) -> None:
        given = vars(namespace).setdefault("_given", {})
        if given.setdefault(self.dest, values) != values:
            raise argparse.ArgumentError(self, "it takes one value, but was given twice")
        setattr(namespace, self.dest, values)


class _Parser(argparse.ArgumentParser):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.register("action", None, _StoreOnce)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{message[0].upper()}{message[1:]}; see `{self.prog} --help`.\n")


def new_parser(prog: str = "prostate-seg") -> tuple[argparse.ArgumentParser, Subparsers]:
    """A parser with no commands yet, and the object that they are added to."""
    parser = _Parser(
        prog, description="Outline the prostate in T2 MR.", epilog="Research software, not a medical device."
    )
    parser.add_argument("--version", action="version", version=f"prostate-seg {__version__}")
    return parser, parser.add_subparsers(title="commands", metavar="COMMAND", required=True)


def build_parser() -> argparse.ArgumentParser:
    """The parser of every command. The arguments that it returns hold their command's function as ``run``."""
    parser, subparsers = new_parser()
    for command in _COMMANDS:
        import_module(f".{command}", __name__).add_parser(subparsers)
    return parser


def execute(parser: argparse.ArgumentParser, argv: Sequence[str] | None = None, *, owns_process: bool = False) -> int:
    """Parse and run a command line, and return its exit status. Inside Slicer, the process is not the command's own."""
    try:
        with termination_as_interrupt():
            arguments = parser.parse_args(argv)
            if owns_process:
                defer_unused_numpy_modules()
            return arguments.run(arguments) or 0
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt as stop:
        say("Stopped before the end.")
        return 128 + int(stop.args[0] if stop.args else signal.SIGINT)
    except InputError as refusal:
        # The library names no flag, but says which option would answer the refusal.
        option = getattr(refusal, "option", None)
        say(f"{str(refusal).removesuffix('.')} (--{option})." if option else str(refusal))
    except MemoryError:
        say("The computer ran out of memory; close other programs and try again.")
    except BrokenPipeError:
        # The reader has left, as `head` does. Without this, Python complains again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    except OSError as error:
        say(f"Cannot use {error.filename or 'a file'} ({error.strerror or error}); check its path and permissions.")
    return 1


def main(argv: Sequence[str] | None = None) -> int:
    """Run `prostate-seg`."""
    # The pipeline runs its own threads, which the linear algebra library's would only compete with.
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    # Nearly all of a command's objects come from imports and live to its end, so searching them for garbage is wasted.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    return execute(build_parser(), argv, owns_process=True)
