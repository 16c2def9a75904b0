"""What the commands show. Results go to standard output; progress and messages go to standard error."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..export.findings import Findings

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


def show_findings(findings: "Findings", *, reported: bool = False) -> None:
    """Print the measurements, the review state and every reason to doubt them.

    Movement between series concerns the views in a report, so it is looked for only if one was ``reported``.
    """
    from ..export.report import wording

    result = findings.result
    fields = dict(wording.size_rows(result, findings.sizes)) | {"Review": wording.verdict(result)}
    if result.quality.review_slices and result.review != "approved":
        fields["Slices to check (from 1)"] = ", ".join(str(index + 1) for index in result.quality.review_slices)
    if result.flags:
        fields["Flags"] = ", ".join(flag.code for flag in result.flags)
    show_fields({wording.plain(label): wording.plain(text) for label, text in fields.items()})
    for section in (*wording.lesions(findings), *wording.other_structures(findings)):
        show(f"\n{section.heading}")
        show_fields({f"  {label}": wording.plain(text) for label, text in section.rows})
    if findings.lesions and findings.adc.image is not None:
        say(f"Read the ADC from {findings.adc.name}. {findings.adc.note}")
    warnings = findings.warnings if reported else (*findings.omissions, *findings.sector_doubts, *findings.adc_doubts)
    for flag in (*result.flags, *warnings):
        say(f"Warning: {flag.message}")
    if result.quality.doubtful and result.review != "approved":
        say("Warning: This outline may be wrong; check it before you use its measurements.")
