import hashlib
import ssl
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self
from urllib.parse import parse_qsl, urldefrag, urlsplit

from lastcall import _core
from lastcall.errors import InputError, read_secret
from lastcall.kube.tls import client_context

FORMATS = ("cloudevents", "slack")
SECRET = "a webhook's secret"


@dataclass(frozen=True)
class Webhook:
    """A destination. Its URL can be a secret, as Slack's are, so only its host is ever shown."""

    url: str = field(repr=False)
    format: str
    failures_only: bool
    secret_file: Path | None
    token_file: Path | None
    timeout: float
    concurrency: int
    queue_size: int
    stuck: bool = False
    workloads: bool = False
    namespaces: tuple[str, ...] = ()
    ca_file: Path | None = None

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def fingerprint(self) -> str:
        """Names the destination on a pod, without giving its URL away."""
        words = [self.url, self.format, *self.namespaces, *["#workloads"] * self.workloads]
        return hashlib.sha256(" ".join(words).encode()).hexdigest()[:8]

    def receiver(self) -> _core.Receiver:
        try:
            return _core.Receiver(
                self.fingerprint,
                failures_only=self.failures_only,
                stuck=self.stuck,
                namespaces=[*self.namespaces],
                workloads=self.workloads,
            )
        except ValueError as error:
            raise InputError(f"--webhook-url for {self.host}: namespaces must be globs such as ml-*: {error}") from None

    def tls(self) -> ssl.SSLContext:
        """Its authority is trusted beside the machine's, as one flag serves every destination."""
        context = client_context(None)
        try:
            if self.ca_file:
                context.load_verify_locations(self.ca_file)
        except OSError as error:
            raise InputError(f"cannot use {self.ca_file} as certificates: {error.strerror}") from None
        return context

    def at(self, url: str) -> Self:
        """A destination with these settings, but for those in the URL's fragment, which is never sent."""
        try:
            address, fragment = urldefrag(url.strip())
            parts = urlsplit(address)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise InputError("--webhook-url must be an http or https URL with a host")
        webhook = replace(self, url=address)
        for name, value in parse_qsl(fragment, keep_blank_values=True):
            webhook = webhook._with(name, value)
        if webhook.token_file and parts.username is not None:
            raise InputError(f"--webhook-url for {webhook.host} has both a user name and a token file")
        for file in filter(None, (webhook.secret_file, webhook.token_file)):
            read_secret(file, SECRET)
        webhook.receiver()
        webhook.tls()
        return webhook

    def _with(self, name: str, value: str) -> Self:
        match name:
            case "format" if value in FORMATS:
                return replace(self, format=value)
            case "failures-only" if value in ("", "true", "false"):
                return replace(self, failures_only=value != "false")
            case "stuck" if value in ("", "true", "false"):
                return replace(self, stuck=value != "false")
            case "workloads" if value in ("", "true", "false"):
                return replace(self, workloads=value != "false")
            case "namespaces" if globs := value.replace(",", " ").split():
                return replace(self, namespaces=(*self.namespaces, *globs))
            case "secret-file":
                return replace(self, secret_file=Path(value) if value else None)
            case "ca-file":
                return replace(self, ca_file=Path(value) if value else None)
            case "token-file":
                return replace(self, token_file=Path(value) if value else None)
        raise InputError(
            f"--webhook-url for {self.host}: after the # may come format=cloudevents|slack, "
            "failures-only=true|false, stuck=true|false, workloads=true|false, namespaces=GLOB,..., "
            "secret-file=PATH, token-file=PATH and ca-file=PATH"
        )


@dataclass(frozen=True)
class ReportSettings:
    webhooks: tuple[Webhook, ...]
    log_tail: int
    lookback: float
    cluster_name: str | None = None

    @property
    def tells_of_pods(self) -> bool:
        return any(not it.workloads for it in self.webhooks)

    @property
    def tells_of_workloads(self) -> bool:
        return any(it.workloads for it in self.webhooks)
