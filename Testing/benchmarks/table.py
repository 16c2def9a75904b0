"""Markdown tables for the docs."""


def print_header(*names):
    print()
    print_row(*names)
    print("|---" * len(names) + "|")


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
