from typing import Literal, NamedTuple


class Finding(NamedTuple):
    result: Literal["ok", "warn", "FAIL"]
    subject: str
    detail: str
