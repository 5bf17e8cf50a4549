"""How a kubeconfig's user proves who it is: by what is written there, or through a plug-in."""

import asyncio
import base64
import contextlib
import json
import math
import os
import sys
import time
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import aiohttp

from lastcall.errors import InputError, LastcallError
from lastcall.kube import kuberc
from lastcall.kube.kubeconfig import Context, Entry

REREAD_PERIOD = 60.0

_PLUG_IN_TIMEOUT = 600.0  # A person may have to type a code into a browser.


@dataclass(frozen=True)
class Identity:
    authorization: str | None = field(default=None, repr=False)
    key_pair: bytes | None = field(default=None, repr=False)
    """A certificate and its key, as PEM."""
    lifetime: float = REREAD_PERIOD


async def of(context: Context) -> Identity:
    user = context.user
    certificate, key = user.pem("client-certificate"), user.pem("client-key")
    key_pair = certificate + b"\n" + key if certificate and key else None
    if token := _token(user):
        return Identity(bearer(token), key_pair)
    if name := user.text("username"):
        return Identity(aiohttp.BasicAuth(name, user.text("password") or "", "utf-8").encode(), key_pair)
    if provider := user.fields.get("auth-provider"):
        return await _from_provider(provider["name"], user.nested(provider.get("config") or {}))
    if user.fields.get("exec") and not key_pair:
        return await _from_plug_in(user.nested(user.fields["exec"]), context.cluster)
    return Identity(None, key_pair)


def _token(user: Entry) -> str | None:
    """The file wins, unless it cannot be read."""
    written = user.text("token")
    try:
        return (user.file("tokenFile") or b"").decode().strip() or written
    except InputError:
        if written:
            return written
        raise


def bearer(token: str) -> str:
    return f"Bearer {''.join(token.split())}"


def _lifetime(expiry: float) -> float:
    return (expiry - time.time()) * 0.8


async def _from_plug_in(plug_in: Entry, cluster: Entry) -> Identity:
    """Its standard error is ours, as that is where it shows a device code."""
    name, mode = plug_in.fields["command"], plug_in.text("interactiveMode")
    program = str(plug_in.source.parent / name) if os.sep in name else name
    kuberc.require_allowed(program)
    interactive = mode != "Never" and sys.stdin.isatty()
    if mode == "Always" and not interactive:
        raise InputError(f"the credential plug-in {name} needs a terminal")
    spec: dict[str, Any] = {"interactive": interactive}
    if plug_in.fields.get("provideClusterInfo"):
        spec["cluster"] = _cluster_info(cluster)
    request = {"apiVersion": plug_in.text("apiVersion"), "kind": "ExecCredential", "spec": spec}
    variables = {it["name"]: str(it["value"]) for it in plug_in.fields.get("env") or ()}
    try:
        process = await asyncio.create_subprocess_exec(
            program,
            *map(str, plug_in.fields.get("args") or ()),
            env={**os.environ, **variables, "KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=None if interactive else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
    except OSError as error:
        hint = " ".join((plug_in.text("installHint") or "").split())
        raise InputError(f"cannot run the credential plug-in {name}: {error.strerror}. {hint}".strip()) from None
    try:
        async with asyncio.timeout(_PLUG_IN_TIMEOUT):
            output, _ = await process.communicate()
    except TimeoutError:
        raise LastcallError(f"the credential plug-in {name} did not answer") from None
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        raise LastcallError(f"the credential plug-in {name} failed with exit code {process.returncode}")
    try:
        return _granted(json.loads(output)["status"])
    except (ValueError, LookupError, TypeError, AttributeError):
        raise LastcallError(f"the credential plug-in {name} gave no token or certificate") from None


def _cluster_info(cluster: Entry) -> dict[str, Any]:
    shared = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression")
    info = {key: cluster.fields[key] for key in shared if cluster.fields.get(key)}
    if authority := cluster.pem("certificate-authority"):
        info["certificate-authority-data"] = base64.b64encode(authority).decode()
    extensions = {it["name"]: it.get("extension") for it in cluster.fields.get("extensions") or ()}
    return info | {"config": extensions.get("client.authentication.k8s.io/exec")}


def _granted(status: dict[str, str]) -> Identity:
    token, expiry = status.get("token"), status.get("expirationTimestamp")
    has_certificate = status.get("clientCertificateData") or not token
    key_pair = f"{status['clientCertificateData']}\n{status['clientKeyData']}".encode() if has_certificate else None
    # With no expiry it serves until the server turns it down.
    lifetime = _lifetime(datetime.fromisoformat(expiry).timestamp()) if expiry else math.inf
    return Identity(bearer(token) if token else None, key_pair, lifetime)


async def _from_provider(name: str, config: Entry) -> Identity:
    if name != "oidc":
        raise InputError(f"the auth-provider {name} has been removed from Kubernetes; use its exec plug-in")
    from lastcall.kube import oidc  # No daemon in a pod has a use for it.

    token = await oidc.id_token(config)
    return Identity(bearer(token), None, _lifetime(oidc.expiry(token)))
