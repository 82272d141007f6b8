"""The exception for everything that a user can put right."""


class InputError(ValueError):
    """Bad input. The message names the setting or file, the value and the repair."""
