"""The one error that means "mend your input", as opposed to a bug."""


class InputError(ValueError):
    """Bad input. The message names the file, the cause and the cure."""
