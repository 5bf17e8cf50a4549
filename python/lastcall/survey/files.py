"""Reads saved objects."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from lastcall.errors import InputError
from lastcall.library.saved import MAX_BYTES, normalise
from lastcall.survey.look import Look, blaming

_CHUNK_BYTES = 1 << 20


def read_into(look: Look, files: Sequence[str]) -> None:
    """The file - is standard input."""
    inputs = []
    for file in files:
        source, data = "standard input" if file == "-" else file, _read(file)
        with blaming(source):
            inputs.append((normalise(data), source))
    look.add_saved(inputs)


def _read(file: str) -> bytes:
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
            # Asking for the limit outright would reserve that much memory. A pipe has no size.
            size, chunks = min(os.fstat(stream.fileno()).st_size, MAX_BYTES), []
            left = MAX_BYTES + 1
            while left > 0 and (chunk := stream.read(max(size + 1, _CHUNK_BYTES))):
                chunks.append(chunk)
                left -= len(chunk)
            return b"".join(chunks)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
