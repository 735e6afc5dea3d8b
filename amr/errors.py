"""The errors that users see. Each message names the place, the cause and the way out."""


class AmrError(Exception):
    """Base of every error that the commands print without a traceback."""

    exit_status = 1
    is_echo = False  # whether another rank has the same to print


class InputError(AmrError, ValueError):
    """A case, a file or an argument cannot be used as it is."""

    exit_status = 2


class RunError(AmrError, RuntimeError):
    """A run could not go on."""
