import contextlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from lastcall import _core
from lastcall.errors import InputError, read_secret, require

_SERVICE = re.compile(r"service://([a-z0-9-]+)/((?:https?:)?[a-z0-9-]+(?::[a-z0-9-]+)?)((?:/[\w~-]+)*)/?", re.ASCII)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_SHORTEST_SECRET = 7
_FORMS = "an http or https URL with no query, or service://NAMESPACE/NAME:PORT"


class Service(NamedTuple):
    namespace: str
    name: str
    """With its scheme and port, as the API server's proxy takes it."""
    prefix: str


@dataclass(frozen=True)
class Prometheus:
    """Where to find signals: Prometheus, or another server with its API. Raises InputError for a mistake."""

    url: str = field(repr=False)
    """Up to /api/v1. service://NAMESPACE/NAME:PORT goes through the API server's proxy."""
    token_file: str | os.PathLike[str] | None = None
    ca_file: str | os.PathLike[str] | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    matcher: str = ""
    """Such as cluster="prod", for a store that several clusters share."""

    def __post_init__(self) -> None:
        require("url", self.url, str, "text")
        require("headers", self.headers, Mapping, "a mapping")
        require("matcher", self.matcher, str, "text")
        for name in ("token_file", "ca_file"):
            require(name, getattr(self, name), str | os.PathLike | None, "a path")
        self._check_the_url()
        for name, value in self.headers.items():
            if not (_HEADER_NAME.fullmatch(str(name)) and isinstance(value, str) and value.isprintable()):
                raise InputError("a header for Prometheus must be NAME: VALUE, on one line")
        try:
            _core.Inquiry.check_matchers(_core.inert(self.matcher))
        except ValueError as error:
            raise InputError(str(error)) from None
        self.all_headers()

    def _check_the_url(self) -> None:
        has_a_header = any(str(name).lower() == "authorization" for name in self.headers)
        if self.service:
            if self.token_file or self.ca_file or has_a_header:
                raise InputError("the API server's proxy passes no token to a Service and takes no CA; give its URL")
            return
        try:
            parts = urlsplit(self.url)
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.query
        except ValueError:
            is_valid = False
        if not (is_valid and self.url.isprintable()):
            raise InputError(f"the URL of Prometheus must be {_FORMS}")
        if sum(map(bool, [parts.username is not None, self.token_file, has_a_header])) > 1:
            raise InputError("give Prometheus only one of a user name, a token file and an Authorization header")

    @property
    def service(self) -> Service | None:
        match = _SERVICE.fullmatch(self.url)
        return match and Service(*match.groups())

    def __str__(self) -> str:
        """Holds no secret."""
        where = self.url if self.service else urlsplit(self.url).netloc.rpartition("@")[2]
        return f"Prometheus at {where}"

    def all_headers(self) -> dict[str, str]:
        """The file is read each time, so a rotated token needs no restart."""
        token = self.token_file and read_secret(Path(self.token_file), "the token for Prometheus")
        return {**self.headers, **({"Authorization": f"Bearer {token}"} if token else {})}

    def redacted(self, text: str) -> str:
        """A server's own words may echo what it was sent."""
        secrets = [*self.headers.values(), "" if self.service else urlsplit(self.url).password or ""]
        with contextlib.suppress(InputError):
            secrets += self.all_headers().values()
        for secret in {word for it in secrets for word in it.split() if len(word) >= _SHORTEST_SECRET}:
            text = text.replace(secret, "***")
        return text
