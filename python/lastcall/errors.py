"""Errors that reach a person as one line, with no traceback."""


class LastcallError(Exception):
    """Something failed at run time."""

    exit_code = 1


class InputError(LastcallError, ValueError):
    """The input or a setting is wrong. The message names the cause."""

    exit_code = 2
