"""Brings what people really save to the UTF-8 JSON or protobuf that the core reads."""

import json
import re

from lastcall import _core
from lastcall.errors import InputError
from lastcall.library.pasted import refuse_paste

MAX_BYTES = 2 << 30

# YAML's flow style opens with a bracket too, but then has a bare word and a colon.
_JSON = re.compile(rb"\s*+(?!(?:\[\s*+)?\{\s*+(?:apiVersion|kind|metadata|items):)[\[{]")
_BLANK = re.compile(rb"\s*+\Z")


def normalise(data: bytes) -> bytes:
    if len(data) > MAX_BYTES:
        raise InputError("the input is larger than 2 GiB")
    if data.startswith(b"k8s\0"):
        return data
    if (encoding := json.detect_encoding(data)) != "utf-8":
        data = data.decode(encoding, errors="replace").encode()
    if _BLANK.match(data):
        raise InputError("the input is empty")
    refuse_paste(data)
    try:
        return data if _JSON.match(data) else _core.yaml_to_json(data)
    except ValueError as error:
        raise InputError(str(error)) from None
