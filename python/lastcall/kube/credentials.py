"""Finds the cluster as kubectl and client-go do, and keeps its credentials fresh."""

import asyncio
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import yaml
from kubernetes.aio import config as loaders
from kubernetes.aio.client import Configuration

from lastcall.errors import InputError, LastcallError
from lastcall.telemetry import log

_NAMESPACE_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_REREAD_PERIOD = 60.0
_MIN_RELOAD_GAP = 1.0
_LOAD_TIMEOUT = 60.0


@dataclass(frozen=True)
class Connection:
    kubeconfig: str | None = None
    context: str | None = None
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Loaded:
    configuration: Configuration
    namespace: str
    lifetime: float
    in_cluster: bool = False


class Credentials:
    """The library never refreshes an exec plug-in's token, so this loads everything again instead."""

    def __init__(self, connection: Connection, loaded: _Loaded) -> None:
        self.connection = connection
        self._loaded = loaded
        self._stale_at = time.monotonic() + loaded.lifetime
        self._tried_at = 0.0
        self._reloading: asyncio.Task[None] | None = None

    @classmethod
    async def load(cls, connection: Connection) -> Self:
        return cls(connection, await _load(connection))

    @property
    def namespace(self) -> str:
        """The context's namespace, or the pod's own."""
        return self._loaded.namespace

    @property
    def in_cluster(self) -> bool:
        return self._loaded.in_cluster

    def current(self) -> Configuration:
        """Never waits: stale credentials serve while fresh ones are fetched."""
        if time.monotonic() >= self._stale_at:
            self._start_reload()
        return self._loaded.configuration

    async def replace(self, rejected: Configuration) -> bool:
        """After a 401. True if there are other credentials to try."""
        if rejected is self._loaded.configuration and (reloading := self._start_reload()):
            await asyncio.shield(reloading)
        return rejected is not self._loaded.configuration

    def _start_reload(self) -> asyncio.Task[None] | None:
        if self._reloading is None and time.monotonic() >= self._tried_at + _MIN_RELOAD_GAP:
            self._reloading = asyncio.create_task(self._reload())
        return self._reloading

    async def _reload(self) -> None:
        try:
            loaded = await _load(self.connection)
            if loaded.configuration.host != self._loaded.configuration.host:
                raise LastcallError("the kubeconfig now points at another server")
            self._loaded = loaded
            self._stale_at = time.monotonic() + loaded.lifetime
        except LastcallError as error:
            log.warning("keeping the old credentials", error=error)
            self._stale_at = time.monotonic() + _REREAD_PERIOD
        finally:
            self._tried_at = time.monotonic()
            self._reloading = None


async def _load(connection: Connection) -> _Loaded:
    paths = connection.kubeconfig or os.environ.get("KUBECONFIG")
    in_cluster = not paths and not connection.context and "KUBERNETES_SERVICE_HOST" in os.environ
    paths = paths or "~/.kube/config"
    try:
        async with asyncio.timeout(_LOAD_TIMEOUT):
            return _load_in_cluster() if in_cluster else await _load_kubeconfig(paths, connection.context)
    except InputError:
        raise
    except Exception as error:  # The library validates little, so a malformed file can raise anything.
        source = "the service account" if in_cluster else f"the kubeconfig {paths}"
        raise InputError(f"cannot use {source}: {_without_secrets(error)}") from None


def _without_secrets(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"invalid YAML at line {error.problem_mark.line + 1}"
    if isinstance(error, loaders.ConfigException | OSError) and str(error):
        # The library names an entry of the file by printing all of it, token included.
        return str(error).partition("/{")[0]
    return f"it is malformed or timed out ({type(error).__name__})"


def _load_in_cluster() -> _Loaded:
    configuration = Configuration()
    loaders.load_incluster_config(configuration, try_refresh_token=False)
    return _Loaded(configuration, _NAMESPACE_FILE.read_text().strip(), _REREAD_PERIOD, in_cluster=True)


def _read_files(paths: str) -> dict[Path, Any]:
    files = [Path(path).expanduser() for path in paths.split(os.pathsep) if path]
    found = {file: content for file in files if file.exists() and (content := yaml.safe_load(file.read_bytes()))}
    if not found:
        raise InputError(f"no kubeconfig at {paths}; pass --kubeconfig or set KUBECONFIG")
    return found


async def _load_kubeconfig(paths: str, context: str | None) -> _Loaded:
    files = _read_files(paths)
    # Of several files kubectl takes the first one's context, and the library the last one's.
    context = context or next(filter(None, (content.get("current-context") for content in files.values())), None)
    configuration = Configuration()
    loader = await loaders.load_kube_config(os.pathsep.join(map(str, files)), context, configuration, False)
    lifetime = _REREAD_PERIOD
    if expiry := getattr(loader, "exec_plugin_expiry", None):
        lifetime = max(_MIN_RELOAD_GAP, (expiry.timestamp() - time.time()) * 0.8)
    return _Loaded(configuration, loader.current_context["context"].get("namespace") or "default", lifetime)
