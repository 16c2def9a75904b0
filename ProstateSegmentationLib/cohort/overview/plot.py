"""A Bland-Altman plot of volumes, as SVG."""

import math
from collections.abc import Sequence
from html import escape
from typing import Any

_WIDTH, _HEIGHT = 440, 300
#: The edges of the plotting area.
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 350, 28, 256
_INK, _POINT = "#1c2126", "#1f5fa8"

#: A case's name, and its two volumes in mL.
Pair = tuple[str, float, float]


def bland_altman(title: str, pairs: Sequence[Pair], agreement: dict[str, Any], scale_to: Sequence[Pair]) -> str:
    """Each case's difference of two volumes against their mean.

    Parameters
    ----------
    title
        Plain text.
    pairs
        At least two.
    agreement
        The ``mean`` of the differences, and their ``lower_limit`` and ``upper_limit``.
    scale_to
        The axes hold these too, so that the plots of a cohort's parts can be compared.
    """
    levels = {"+1.96 SD": agreement["upper_limit"], "Bias": agreement["mean"], "-1.96 SD": agreement["lower_limit"]}
    across = _ticks([(one + other) / 2 for _, one, other in scale_to])
    up = _ticks([0, *levels.values(), *(one - other for _, one, other in scale_to)])

    def x(value: float) -> float:
        return round(_LEFT + (value - across[0]) / (across[-1] - across[0]) * (_RIGHT - _LEFT), 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (value - up[0]) / (up[-1] - up[0]) * (_BOTTOM - _TOP), 1)

    parts = [_text(_LEFT, 16, f"{title} (n = {len(pairs)})", "start", 'font-weight="bold"')]
    for tick in up:
        parts += [
            _level(y(tick), "#8b949c" if tick == 0 else "#e3e7ea"),
            _text(_LEFT - 6, y(tick) + 4, f"{tick:g}", "end"),
        ]
    parts += [_text(x(tick), _BOTTOM + 16, f"{tick:g}", "middle") for tick in across]
    label_y = -math.inf
    for name, value in levels.items():
        # Close limits would print over one another.
        label_y = max(y(value) + 4, label_y + 13)
        parts.append(_level(y(value), _INK, "" if name == "Bias" else 'stroke-dasharray="5 4"'))
        parts.append(_text(_RIGHT + 4, label_y, f"{name} {value:+.1f}", "start", 'font-size="11"'))
    for name, one, other in pairs:
        parts.append(
            f'<circle cx="{x((one + other) / 2)}" cy="{y(one - other)}" r="3.5" fill="{_POINT}" fill-opacity=".65">'
            f"<title>{escape(name)}: {one:.1f} and {other:.1f} mL</title></circle>"
        )
    middle = (_TOP + _BOTTOM) / 2
    parts.append(_text((_LEFT + _RIGHT) / 2, _HEIGHT - 8, "Mean of the two volumes (mL)", "middle"))
    parts.append(_text(14, middle, "Difference (mL)", "middle", f'transform="rotate(-90 14 {middle})"'))
    return (
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" width="{_WIDTH}" role="img" font-size="12" fill="{_INK}" '
        f'aria-label="Bland-Altman plot: {escape(title)}">{"".join(parts)}</svg>'
    )


def _ticks(values: Sequence[float]) -> list[float]:
    """Round numbers from below the lowest value to above the highest."""
    low, high = min(values) - 0.5, max(values) + 0.5
    power = 10 ** math.floor(math.log10((high - low) / 6))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= 6)
    return [round(step * count, 6) for count in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _level(y: float, colour: str, attributes: str = "") -> str:
    return f'<line x1="{_LEFT}" x2="{_RIGHT}" y1="{y}" y2="{y}" stroke="{colour}" {attributes}/>'


def _text(x: float, y: float, text: str, anchor: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" {attributes}>{escape(text)}</text>'
