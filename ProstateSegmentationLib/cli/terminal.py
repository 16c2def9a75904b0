"""What the commands show. Results go to standard output; progress and messages go to standard error."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..results.result import Result

_BAR = "{desc:<34.34} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


def _printable(text: str, stream: Any) -> str:
    """File names may hold control characters, and a pipe on Windows cannot encode every script."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    plain = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    return plain.encode(encoding, "backslashreplace").decode(encoding)


def say(text: str) -> None:
    """Print a message to standard error."""
    print(_printable(text, sys.stderr), file=sys.stderr, flush=True)


def show(text: str) -> None:
    """Print a result to standard output."""
    print(_printable(text, sys.stdout), flush=True)


def show_fields(fields: Mapping[str, object]) -> None:
    """Print results as aligned `name: value` lines."""
    width = max(map(len, fields)) + 1
    show("\n".join(f"{name + ':':<{width}} {value}" for name, value in fields.items()))


@contextmanager
def progress_display() -> Iterator[Callable[[str, float], None]]:
    """Yield ``progress(stage, done)``: a bar on a terminal, and otherwise one line for each new stage."""
    if "slicer" not in sys.modules and sys.stderr.isatty() and find_spec("tqdm"):
        from tqdm import tqdm

        with tqdm(total=1.0, bar_format=_BAR, leave=False, dynamic_ncols=True, smoothing=0) as bar:

            def draw(stage: str, done: float) -> None:
                bar.n = done
                bar.set_description_str(_printable(stage, sys.stderr))

            yield draw
        return
    last = ""

    def write(stage: str, done: float) -> None:
        nonlocal last
        if stage != last:
            say(f"[{done:4.0%}] {stage}")
        last = stage

    yield write


def show_result(result: "Result", psa: float | None = None) -> None:
    """Print the measurements and the verdict, and every reason to doubt them."""
    from ..results.measurements import measure

    size, quality = measure(result, psa=psa), result.quality
    fields = {"Gland volume": f"{size.volume_ml:.1f} mL"}
    if result.zones is not None:
        fields["Peripheral zone"] = f"{size.peripheral_ml:.1f} mL"
        fields["Transition zone"] = f"{size.transition_ml:.1f} mL"
    fields["Width x height x length"] = f"{size.width_mm:.0f} x {size.height_mm:.0f} x {size.length_mm:.0f} mm"
    fields["Ellipsoid volume"] = f"{size.ellipsoid_ml:.1f} mL"
    if size.psa_density is not None:
        fields["PSA density"] = f"{size.psa_density:.3f} ng/mL per mL"
    fields["Estimated Dice"] = f"{quality.estimated_dice:.2f}{' (DOUBTFUL)' if quality.doubtful else ''}"
    if quality.review_slices:
        fields["Slices to check (from 1)"] = ", ".join(str(index + 1) for index in quality.review_slices)
    if quality.flags:
        fields["Flags"] = ", ".join(flag.code for flag in quality.flags)
    show_fields(fields)
    for flag in quality.flags:
        say(f"Warning: {flag.message}")
    if quality.doubtful:
        say("Warning: This outline may be wrong; check it before you use its measurements.")
