"""Errors that reach a person as one line, with no traceback and no credential."""

import re
from pathlib import Path
from types import UnionType

from lastcall import _core


class LastcallError(Exception):
    """Something failed at run time."""

    exit_code = 1

    def __init__(self, message: str) -> None:
        super().__init__(_core.without_credentials(message))


class InputError(LastcallError, ValueError):
    """The input or a setting is wrong. The message names the cause."""

    exit_code = 2


class WrongTypeError(InputError, TypeError):
    """An argument of a Python function."""


def require(name: str, value: object, kind: type | UnionType, wanted: str) -> None:
    """The value is not shown, as it may be a secret in the wrong place."""
    if not isinstance(value, kind):
        raise WrongTypeError(f"{name} must be {wanted}, and not of the type {type(value).__name__}")


def could_be_a_path(text: str) -> bool:
    """False for the content of a file, such as a kubeconfig or a key, that was given in place of its name."""
    return len(text) <= 255 and not re.search(r"[\n{]|: |://", text)


def secret_file(path: object) -> str:
    """What to call a file that should hold a secret, as it may have been given the secret itself."""
    is_named = could_be_a_path(str(path)) and re.fullmatch(r"[/.~].*|[a-z_./-]+", str(path))
    return str(path) if is_named else "the file"


def read_secret(file: Path, what: str) -> str:
    try:
        secret = file.read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise InputError(f"cannot read {secret_file(file)} with {what}: {error.strerror}") from None
    except ValueError:
        secret = ""
    if not secret or not secret.isprintable():
        raise InputError(f"{file} must hold one line of text")
    return secret
