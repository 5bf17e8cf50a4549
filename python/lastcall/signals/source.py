"""Puts one query to the server, directly or through the API server's proxy."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urldefrag

import aiohttp

from lastcall import _core
from lastcall.errors import InputError, LastcallError
from lastcall.kube.client import ApiError, Client
from lastcall.kube.proxy import proxy_for, through
from lastcall.kube.routes import Route
from lastcall.kube.tls import client_context
from lastcall.signals.settings import Prometheus, Service

TIMEOUT = 20.0
MAX_BYTES = 64 << 20
_MAX_ERROR_BYTES = 16 << 10
_WHOLE_AND_FRESH = {
    "timeout": f"{TIMEOUT:.0f}s",
    "partial_response": "false",  # Thanos
    "deny_partial_response": "1",  # VictoriaMetrics
    "nocache": "1",
}

Source = Callable[[_core.Query], Awaitable[bytes]]


class NoAnswerError(LastcallError):
    """Its text holds no URL and no token."""


@contextlib.asynccontextmanager
async def connect(prometheus: Prometheus, cluster: Client | None) -> AsyncIterator[Source]:
    if service := prometheus.service:
        assert cluster
        yield partial(_through_the_proxy, cluster, service, prometheus)
        return
    try:
        tls = client_context(Path(prometheus.ca_file).read_bytes() if prometheus.ca_file else None)  # noqa: ASYNC240
    except (OSError, ValueError) as error:
        raise InputError(f"cannot use {prometheus.ca_file} as certificates: {error}") from None
    async with aiohttp.ClientSession(
        **through(proxy_for(prometheus.url), ssl=tls),
        headers={"User-Agent": f"lastcall/{_core.__version__}"},
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as session:
        yield partial(_directly, session, prometheus)


async def _directly(session: aiohttp.ClientSession, prometheus: Prometheus, query: _core.Query) -> bytes:
    url = f"{urldefrag(prometheus.url).url.rstrip('/').removesuffix('/api/v1')}/api/v1/{query.endpoint}"
    form = query.parameters | _WHOLE_AND_FRESH
    try:
        async with (
            asyncio.timeout(TIMEOUT),
            session.post(url, data=form, headers=prometheus.all_headers(), allow_redirects=False) as response,
        ):
            return await _body(response)
    except TimeoutError:
        raise NoAnswerError(f"no answer within {TIMEOUT:.0f}s") from None
    except aiohttp.ClientConnectorError as error:
        raise NoAnswerError(str(error.os_error)) from None
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, ValueError) as error:
        raise NoAnswerError(type(error).__name__) from None  # Its text can hold the URL.


async def _through_the_proxy(cluster: Client, service: Service, prometheus: Prometheus, query: _core.Query) -> bytes:
    """By GET, which takes no right to create."""
    route = Route("services/proxy", service.namespace, service.name, tail=f"{service.prefix}/api/v1/{query.endpoint}")
    parameters = query.parameters | _WHOLE_AND_FRESH
    try:
        async with cluster.stream(
            "get", route, parameters, headers=prometheus.headers, idle=TIMEOUT, timeout=TIMEOUT
        ) as response:
            return await _body(response)
    except ApiError as error:
        raise NoAnswerError(str(error)) from None


async def _body(response: aiohttp.ClientResponse) -> bytes:
    is_an_answer, body = response.status == HTTPStatus.OK, bytearray()
    limit = MAX_BYTES if is_an_answer else _MAX_ERROR_BYTES
    while len(body) <= limit and (chunk := await response.content.readany()):
        body += chunk
    if not is_an_answer:
        # Any other body is left out, as a proxy may echo the request in it.
        raise NoAnswerError(": ".join(filter(None, [f"HTTP {response.status}", _core.Inquiry.error_in(bytes(body))])))
    if len(body) > limit:
        raise NoAnswerError(f"the answer is larger than {MAX_BYTES >> 20} MiB")
    return bytes(body)
