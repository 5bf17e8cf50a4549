"""Serves /metrics, /healthz and /readyz."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from functools import partial

import prometheus_client

# The rest of aiohttp.web would take another MiB on every node.
from aiohttp.web_request import BaseRequest
from aiohttp.web_response import Response
from aiohttp.web_server import Server

from lastcall import _core
from lastcall.errors import LastcallError
from lastcall.telemetry import metrics

Address = tuple[str, int]
"""An empty host is every interface."""

Check = Callable[[], str | None]
"""Returns what is wrong, if anything."""

_Pages = dict[str, Callable[[], Response]]

_SHUTDOWN_TIMEOUT = 0.1


@dataclass(frozen=True)
class Addresses:
    metrics: Address | None
    probes: Address | None


@contextlib.asynccontextmanager
async def serve(addresses: Addresses, *, health: Check, readiness: Check) -> AsyncIterator[None]:
    metrics.BUILD.labels(_core.__version__).set(1)
    sites: dict[Address | None, _Pages] = defaultdict(dict)
    sites[addresses.metrics]["/metrics"] = _metrics
    sites[addresses.probes] |= {"/healthz": partial(_probe, health), "/readyz": partial(_probe, readiness)}
    async with contextlib.AsyncExitStack() as stack:
        for address, pages in sites.items():
            if address is None:
                continue
            server, (host, port) = Server(partial(_answer, pages), access_log=None), address
            flag = "--metrics-bind-address" if address == addresses.metrics else "--health-probe-bind-address"
            with binding(address, flag):
                listener = await asyncio.get_running_loop().create_server(server, host or None, port, backlog=1024)
            stack.push_async_callback(server.shutdown, _SHUTDOWN_TIMEOUT)
            stack.callback(server.pre_shutdown)
            stack.callback(listener.close)
        yield


@contextlib.contextmanager
def binding(address: Address, flag: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LastcallError(f"cannot listen on {address[0]}:{address[1]} ({flag}): {error.strerror}") from None


async def _answer(pages: _Pages, request: BaseRequest) -> Response:
    if request.path not in pages:
        return Response(status=404, text="not found\n")
    if request.method not in ("GET", "HEAD"):
        return Response(status=405, text="only GET is allowed\n", headers={"Allow": "GET, HEAD"})
    return pages[request.path]()


def _metrics() -> Response:
    content_type = "text/plain; version=0.0.4; charset=utf-8"
    return Response(body=prometheus_client.generate_latest(), headers={"Content-Type": content_type})


def _probe(check: Check) -> Response:
    problem = check()
    return Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")
