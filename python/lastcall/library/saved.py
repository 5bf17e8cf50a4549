"""Brings what people really save to the UTF-8 JSON or protobuf that the core reads."""

import codecs
import re

from lastcall.errors import InputError
from lastcall.library.pasted import refuse_paste

MAX_BYTES = 2 << 30

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# YAML's flow style opens with a bracket too, but then has a bare word and a colon.
_JSON = re.compile(rb"\s*+(?!(?:\[\s*+)?\{\s*+(?:apiVersion|kind|metadata|items):)[\[{]")
_BLANK = re.compile(rb"\s*+\Z")


def normalise(data: bytes) -> bytes:
    if len(data) > MAX_BYTES:
        raise InputError("the input is larger than 2 GiB")
    if data.startswith(b"k8s\0"):
        return data
    data = _to_utf8(data)
    if _BLANK.match(data):
        raise InputError("the input is empty")
    refuse_paste(data)
    if _JSON.match(data):
        return data
    from lastcall.library.yaml_documents import to_json  # Importing PyYAML would slow the usual case.

    return to_json(data)


def _to_utf8(data: bytes) -> bytes:
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    if encoding is None and len(data) > 1 and data[:2].count(0) == 1:
        encoding = "utf-16-le" if data[0] else "utf-16-be"
    if encoding is None:
        return data.removeprefix(codecs.BOM_UTF8)
    try:
        return data.decode(encoding).encode()
    except UnicodeDecodeError as error:
        raise InputError(f"the input starts as {encoding.upper()}, but is damaged or cut off: {error.reason}") from None
