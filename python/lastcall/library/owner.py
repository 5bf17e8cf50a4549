from typing import NamedTuple


class Owner(NamedTuple):
    """A pod's controlling owner, or else its first."""

    api_version: str
    kind: str
    name: str
    uid: str
