"""Errors that the user can fix."""


class InputError(Exception):
    """Bad input. The message names the file, the place and the cause, and is shown without a traceback."""
