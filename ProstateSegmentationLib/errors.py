"""The errors that users are meant to read."""


class InputError(ValueError):
    """A refusal. Its text is one plain sentence with the cause and the remedy."""
