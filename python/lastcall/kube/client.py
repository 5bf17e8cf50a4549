"""Raw requests to the API server, each with a deadline."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import Any, Self
from urllib.parse import urlencode

import aiohttp
from multidict import CIMultiDict

from lastcall import _core
from lastcall.errors import LastcallError
from lastcall.kube.access import Access
from lastcall.kube.credentials import Credentials
from lastcall.kube.proxy import through
from lastcall.kube.routes import Route
from lastcall.runtime.pacing import parse_retry_after
from lastcall.telemetry import metrics

JSON = "application/json"
PROTOBUF = f"application/vnd.kubernetes.protobuf, {JSON}"
METADATA = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, {JSON}"

_METHODS = {"create": "POST", "update": "PUT", "patch": "PATCH", "apply": "PATCH", "delete": "DELETE"}
_CONTENT_TYPES = {"patch": "application/strategic-merge-patch+json", "apply": "application/apply-patch+yaml"}
_TIMEOUT = 15.0
_MAX_ERROR_BYTES = 16 << 10
_MAX_BODY_BYTES = 1 << 30
_MOST_RETRIES = 10
_MOST_WAITING = 60.0

Query = Mapping[str, str | int | None]
Fence = Callable[[], float]
"""For how many more seconds this process may write."""


class ApiError(LastcallError):
    """A refusal. Status 0 is no answer, so a write may or may not have happened."""

    def __init__(self, status: int, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after

    def __reduce__(self) -> tuple[Any, ...]:
        return ApiError, (self.status, str(self), self.retry_after)

    @property
    def transient(self) -> bool:
        return self.status in (0, 401, 408, 429) or self.status >= 500


class FencedError(ApiError):
    """A write was not sent, because this process may not write."""

    def __init__(self) -> None:
        super().__init__(0, "not the leader")


class Client:
    """One pool of connections. With a fence, no write starts after it closes, or outlasts it."""

    def __init__(self, credentials: Credentials, fence: Fence | None = None, *, retries: bool = False) -> None:
        """With `retries`, `fetch` waits for a server that asks it to. A daemon's loops have their own back-off."""
        self._retries = _MOST_RETRIES if retries else 0
        self._credentials = credentials
        self._fence = fence
        self.host = credentials.current().host
        self._session = aiohttp.ClientSession(
            # Callers bound themselves; a watch must never wait for a slot.
            **through(credentials.current().proxy, limit=0),
            read_bufsize=1 << 17,
            cookie_jar=aiohttp.DummyCookieJar(),
            trace_configs=[self._last_look()] if fence else None,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def call(
        self, verb: str, route: Route, body: object = None, *, query: Query | None = None, timeout: float = _TIMEOUT
    ) -> Any:
        """A request with a JSON answer."""
        answer = await self.fetch(verb, route, body, query=query, timeout=timeout)
        try:
            decoded = json.loads(answer)
        except (ValueError, RecursionError):
            decoded = None
        if not isinstance(decoded, dict):
            raise ApiError(0, f"cannot {verb} {route.resource}: the answer is not a JSON object")
        return decoded

    async def fetch(
        self,
        verb: str,
        route: Route,
        body: object = None,
        *,
        query: Query | None = None,
        accept: str = JSON,
        timeout: float = _TIMEOUT,
    ) -> bytes:
        waited = 0.0
        for _ in range(self._retries):
            try:
                return await self._fetch(verb, route, body, query, accept, timeout)
            except ApiError as error:
                waited += (wait := error.retry_after or 1.0)
                if not (error.status == 429 or (error.status >= 500 and error.retry_after)) or waited > _MOST_WAITING:
                    raise
            await asyncio.sleep(wait)
        return await self._fetch(verb, route, body, query, accept, timeout)

    async def _fetch(
        self, verb: str, route: Route, body: object, query: Query | None, accept: str, timeout: float
    ) -> bytes:
        if verb in _METHODS:
            timeout = min(timeout, self._allowance())
            # The server then gives up when we do.
            query = {**(query or {}), "timeout": f"{max(1, int(timeout * 1000))}ms"}
        with self._explaining(verb, route):
            async with (
                asyncio.timeout(timeout),
                await self._send(verb, route, body, query, {"Accept": accept}, timeout) as response,
            ):
                return await _read(response, _MAX_BODY_BYTES)

    @contextlib.asynccontextmanager
    async def stream(
        self,
        verb: str,
        route: Route,
        query: Query,
        *,
        accept: str = JSON,
        headers: Mapping[str, str] | None = None,
        opens_within: float | None = None,
        idle: float | None,
        timeout: float,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A long answer. It fails after `idle` seconds of silence, as a half-open connection never would."""
        with self._explaining(verb, route):
            async with (
                asyncio.timeout(opens_within or timeout) as limit,
                await self._send(verb, route, None, query, {"Accept": accept, **(headers or {})}, idle) as response,
            ):
                if opens_within:
                    limit.reschedule(asyncio.get_running_loop().time() + timeout)
                yield response

    def _allowance(self) -> float:
        seconds = self._fence() if self._fence else float("inf")
        if seconds <= 0:
            raise FencedError
        return seconds

    def _last_look(self) -> aiohttp.TraceConfig:
        """Checks the fence again with the body about to leave: connecting may have taken any time."""

        async def check(*_: object) -> None:
            self._allowance()

        trace = aiohttp.TraceConfig()
        trace.on_request_chunk_sent.append(check)
        return trace

    @contextlib.contextmanager
    def _explaining(self, verb: str, route: Route) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            metrics.API_REQUESTS.labels(verb, route.resource, 0).inc()
            cause = "timed out" if isinstance(error, TimeoutError) else str(error) or type(error).__name__
            if isinstance(error, aiohttp.ClientHttpProxyError):
                cause = f"the proxy answered {error.status}"  # Its own text has the proxy's URL, and so its password.
            elif isinstance(error, aiohttp.ClientConnectorError):
                cause = str(error.os_error)  # Its own has the address of a TLS context.
            raise ApiError(0, f"cannot {verb} {route.resource} at {self.host}: {cause}") from None

    async def _send(
        self, verb: str, route: Route, body: object, query: Query | None, headers: Mapping[str, str], idle: float | None
    ) -> aiohttp.ClientResponse:
        parameters = urlencode({key: value for key, value in (query or {}).items() if value not in (None, "")})
        url = f"{self.host}{route.path}?{parameters}"
        timeout = aiohttp.ClientTimeout(total=None, connect=min(idle or _TIMEOUT, _TIMEOUT), sock_read=idle)
        may_retry = True
        while True:
            used = self._credentials.current()
            response = await self._session.request(
                _METHODS.get(verb, "GET"),
                url,
                data=body if body is None or isinstance(body, bytes) else json.dumps(body).encode(),
                headers=_headers(used, verb, headers),
                timeout=timeout,
                ssl=used.tls or True,
                server_hostname=used.server_name if used.tls else None,
                proxy_headers=used.proxy_headers or None,
                allow_redirects=False,
            )
            metrics.API_REQUESTS.labels(verb, route.resource, response.status).inc()
            if response.status < 300:
                return response
            async with response:
                refusal = await _refusal(response, f"cannot {verb} {route.resource}")
            if not (refusal.status == 401 and may_retry and await self._credentials.replace(used)):
                raise refusal
            may_retry = False


def _headers(access: Access, verb: str, own: Mapping[str, str]) -> CIMultiDict[str]:
    headers = {
        **own,
        "Accept-Encoding": "identity",  # Inflating a pod would cost several times what judging it does.
        "Content-Type": _CONTENT_TYPES.get(verb, JSON),
        "User-Agent": f"lastcall/{_core.__version__}",
    }
    if verb == "watch":
        headers["Connection"] = "close"  # Its reader tunes the socket, which no other request must then inherit.
    return CIMultiDict([*headers.items(), *access.headers])


async def _read(response: aiohttp.ClientResponse, limit: int) -> bytes:
    body = bytearray()
    while len(body) < limit and (chunk := await response.content.readany()):
        body += chunk
    return bytes(body)


async def _refusal(response: aiohttp.ClientResponse, what: str) -> ApiError:
    body = await _read(response, _MAX_ERROR_BYTES)
    detail = _core.Inquiry.error_in(body) or _core.status_message(body) or response.reason or "refused"
    retry_after = parse_retry_after(response.headers.get("Retry-After"))
    return ApiError(response.status, f"{what}: {detail[:600]} (HTTP {response.status})", retry_after)
