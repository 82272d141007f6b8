"""The error that users are meant to read."""


class InputError(ValueError):
    """Bad input. The message names the setting or file, the value and the repair."""
