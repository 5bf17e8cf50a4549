"""Serves /metrics, /healthz and /readyz."""

import contextlib
import ssl
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

import prometheus_client
from aiohttp import web

from lastcall import _core
from lastcall.errors import LastcallError
from lastcall.telemetry import metrics

Address = tuple[str, int]
"""An empty host is every interface."""

Check = Callable[[], str | None]
"""Returns what is wrong, if anything."""


@dataclass(frozen=True)
class Addresses:
    metrics: Address | None
    probes: Address | None


@contextlib.asynccontextmanager
async def serve(addresses: Addresses, *, health: Check, readiness: Check) -> AsyncIterator[None]:
    metrics.BUILD.labels(_core.__version__).set(1)
    routes: dict[Address | None, list[web.RouteDef]] = defaultdict(list)
    routes[addresses.metrics].append(web.get("/metrics", _metrics))
    routes[addresses.probes] += [_probe("/healthz", health), _probe("/readyz", readiness)]
    async with contextlib.AsyncExitStack() as stack:
        for address, served in routes.items():
            if address is None:
                continue
            app = web.Application()
            app.add_routes(served)
            flag = "--metrics-bind-address" if address == addresses.metrics else "--health-probe-bind-address"
            await stack.enter_async_context(listening(app, address, flag))
        yield


@contextlib.asynccontextmanager
async def listening(
    app: web.Application, address: Address, flag: str, tls: ssl.SSLContext | None = None, shutdown_timeout: float = 0.1
) -> AsyncIterator[None]:
    runner, (host, port) = web.AppRunner(app, access_log=None, shutdown_timeout=shutdown_timeout), address
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host or None, port, ssl_context=tls, backlog=1024).start()
        except OSError as error:
            raise LastcallError(f"cannot listen on {host}:{port} ({flag}): {error.strerror}") from None
        yield
    finally:
        await runner.cleanup()


async def _metrics(_: web.Request) -> web.Response:
    content_type = "text/plain; version=0.0.4; charset=utf-8"
    return web.Response(body=prometheus_client.generate_latest(), headers={"Content-Type": content_type})


def _probe(path: str, check: Check) -> web.RouteDef:
    async def handle(_: web.Request) -> web.Response:
        problem = check()
        return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")

    return web.get(path, handle)
