"""Markdown tables for the docs."""

from scipy import stats


def print_header(*names):
    print()
    print_row(*names)
    print("|---" * len(names) + "|")


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def interval(differences, digits):
    """The mean of paired differences, with its 95% confidence interval."""
    half = stats.t.ppf(0.975, len(differences) - 1) * stats.sem(differences)
    return f"{differences.mean():+.{digits}f} ± {half:.{digits}f}"
