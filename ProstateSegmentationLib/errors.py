"""The errors and doubts that users are meant to read."""

from dataclasses import dataclass


class InputError(ValueError):
    """A refusal. Its text is one plain sentence with the cause and the remedy."""


@dataclass(frozen=True)
class Flag:
    """A reason to look twice: a stable ``code`` for programs and a sentence for people."""

    code: str
    message: str
