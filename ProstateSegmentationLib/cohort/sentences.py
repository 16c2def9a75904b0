"""What a run tells its user."""

from collections.abc import Callable

Notify = Callable[[str], None]


def some(names: list[str]) -> str:
    """A few names for a sentence."""
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
