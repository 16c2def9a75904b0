"""What the commands show. Results go to standard output; progress and messages go to standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..export.findings import Findings
    from ..result.case import Result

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

    The fit of the study's other series concerns a report's pictures, so it is sought only if one was ``reported``.
    """
    from ..export.report import follow_up, wording

    def show_rows(rows: Iterable[tuple[str, str]], indent: str = "") -> None:
        show_fields({indent + wording.plain(label): wording.plain(wording.one_line(text)) for label, text in rows})

    result, is_approved = findings.result, findings.review == "approved"
    rows = [*wording.size_rows(result, findings.sizes), ("Review", wording.verdict(result, findings.review))]
    if result.quality.review_slices and not is_approved:
        rows.append(("Slices to check (from 1)", _slices_to_check(result)))
    if result.flags:
        rows.append(("Flags", ", ".join(flag.code for flag in result.flags)))
    show_rows(rows)
    lesions = (wording.lesion_section(findings, lesion) for lesion in findings.ranked_lesions)
    for section in (*lesions, *wording.other_structures(findings)):
        show(f"\n{section.heading}")
        show_rows(section.rows, "  ")
    if findings.change:
        show("\nFollow-up")
        show_rows(follow_up.summary_rows(findings.change), "  ")
    if notes := wording.adc_notes(findings):
        say(" ".join([f"Read the ADC from {findings.adc.name}.", *notes]))
    for flag in (*result.flags, *(findings.warnings if reported else findings.figure_warnings)):
        say(f"Warning: {flag.message}")
    if result.quality.doubtful and not is_approved:
        say("Warning: This outline may be wrong; check it before you use its measurements.")


def _slices_to_check(result: "Result") -> str:
    """By the numbers that ``--apex-slice`` takes, and by the PACS's too where those differ."""
    from ..io.slice_names import pacs_name

    words = []
    for index in result.quality.review_slices:
        name = pacs_name(result.scan, index, result.quality.slice_axis)
        words.append(f"{index + 1} ({name})" if name and not name.endswith(f" {index + 1}") else str(index + 1))
    return ", ".join(words)
