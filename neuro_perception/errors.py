"""The one error that bad input raises."""


class InputError(ValueError):
    """Data, a file or a setting that cannot be used. The message names the cause."""
