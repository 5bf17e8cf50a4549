"""Bounds the memory of a command that reads saved objects."""

import contextlib
import os
import resource
import sys
from collections.abc import Iterator
from typing import NoReturn

from lastcall import _core
from lastcall.errors import InputError

_CEILING = 6 << 30
_COMPLAINT = b"lastcall: the input needs more memory than this process may take (at most 6 GiB); split it up\n"


@contextlib.contextmanager
def bounded() -> Iterator[None]:
    """Running out, at this ceiling or at a lower one that is in force, ends the process as bad input does."""
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if sys.platform == "linux" and not 0 <= soft <= _CEILING:
        resource.setrlimit(resource.RLIMIT_DATA, (_CEILING, hard))
    _core.exit_when_out_of_memory(_COMPLAINT.decode(), InputError.exit_code)
    # The core has no way to raise it, where it cannot make an object to return.
    sys.unraisablehook = lambda it: _give_up() if it.exc_type is MemoryError else sys.__unraisablehook__(it)
    try:
        yield
    except MemoryError:
        _give_up()


def _give_up() -> NoReturn:
    os.write(2, _COMPLAINT)
    os._exit(InputError.exit_code)
