"""Chooses a proxy as Go does. Left to aiohttp, that is looked up in a thread for every request."""

import contextlib
import ipaddress
from urllib.parse import urlsplit
from urllib.request import getproxies_environment

from lastcall.errors import InputError


def proxy_for(url: str, named: str | None = None) -> str | None:
    """The one that a kubeconfig has `named`, or else that of HTTPS_PROXY and its kin."""
    parts, variables = urlsplit(url), getproxies_environment()
    host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    exemptions = ["localhost", "127.0.0.0/8", "::1", *variables.get("no", "").lower().split(",")]
    is_exempt = any(_covers(exemption.strip(), host, port) for exemption in exemptions)
    if not (proxy := named or (None if is_exempt else variables.get(parts.scheme))):
        return None
    scheme, has_scheme, _ = proxy.partition("://")
    if has_scheme and scheme not in ("http", "https"):
        raise InputError(f"a {scheme} proxy is not supported; use an HTTP proxy, kubectl proxy or a forwarded port")
    return proxy if has_scheme else f"http://{proxy}"


def _covers(exemption: str, host: str, port: int) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(exemption, strict=False)
    name = exemption.removesuffix(f":{port}").strip("[]")
    if name.startswith(("*.", ".")):
        return host.endswith(name.removeprefix("*"))
    return name == "*" or (bool(name) and (host == name or host.endswith(f".{name}")))
