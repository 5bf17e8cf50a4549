"""Serves the webhooks over TLS. Whatever goes wrong inside, the request is admitted."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

from aiohttp import web

from lastcall import _core
from lastcall.admission.conversion import Converter
from lastcall.admission.gate import Gate
from lastcall.admission.review import MalformedReviewError, Object, Review
from lastcall.admission.settings import AdmissionSettings
from lastcall.admission.tls import ServingCertificate
from lastcall.runtime.supervisor import Supervisor
from lastcall.telemetry import log, metrics
from lastcall.telemetry.server import binding

_MAX_BODY_BYTES = 4 << 20  # The API server itself takes 3 MiB.
_MAX_BODIES = 64
_BODY_TIMEOUT = 2.0
_DEFAULT_TIMEOUT = 10.0
_MAX_REDIRECTS = 5
_DRAIN = 4.0
_LAST_ANSWERS_TIMEOUT = 0.5


class AdmissionServer:
    def __init__(self, settings: AdmissionSettings, gate: Gate, converter: Converter) -> None:
        self._address = settings.address
        self._certificate = ServingCertificate(settings.cert_dir)
        self._gate = gate
        self._converter = converter
        self._readers = asyncio.Semaphore(_MAX_BODIES)
        for webhook in ("gate", "backup", "conversion"):
            metrics.ADMISSION_ERRORS.labels(webhook)

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        app = web.Application(client_max_size=_MAX_BODY_BYTES)
        app.router.add_post("/bindings", self._bindings)
        app.router.add_post("/bindings/backup", self._backup)
        app.router.add_post("/pods", self._pods)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=_LAST_ANSWERS_TIMEOUT)
        await runner.setup()
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(runner.cleanup)
            host, port = self._address
            site = web.TCPSite(runner, host or None, port, ssl_context=self._certificate.context, backlog=1024)
            with binding(self._address, "--admission-bind-address"):
                await site.start()
            supervisor = await stack.enter_async_context(Supervisor())
            supervisor.start("certificate", self._certificate.follow())
            try:
                yield
            finally:
                self._gate.stop_waiting()

    async def drain(self) -> None:
        """Goes on answering while the Service drops this replica, as a call that fails is admitted."""
        self._gate.stop_waiting()
        await asyncio.sleep(_DRAIN)

    async def _bindings(self, request: web.Request) -> web.Response:
        return await self._answer("gate", request, lambda review: self._gate.review(review, _timeout(request)))

    async def _backup(self, request: web.Request) -> web.Response:
        """A second call for the same binding, which holds it if the replica with the first call dies."""

        async def review(review: Review) -> Object:
            if not await self._gate.has_first_call(review):
                return await self._gate.review(review, _timeout(request), is_backup=True)
            if len(tries := request.query.get("tries", "")) >= _MAX_REDIRECTS:
                return review.admit()
            # It is of no use here. On a new connection, the Service picks a replica afresh.
            elsewhere = web.HTTPTemporaryRedirect(request.rel_url.update_query(tries=tries + "i"))
            elsewhere.force_close()
            raise elsewhere

        return await self._answer("backup", request, review)

    async def _pods(self, request: web.Request) -> web.Response:
        return await self._answer("conversion", request, self._converter.review)

    async def _answer(
        self, webhook: str, request: web.Request, decide: Callable[[Review], Awaitable[Object]]
    ) -> web.Response:
        try:
            async with asyncio.timeout(_BODY_TIMEOUT), self._readers:
                review = Review.parse(await request.read())
        except TimeoutError:
            raise web.HTTPRequestTimeout from None
        except MalformedReviewError as error:
            raise web.HTTPBadRequest(text=f"not an AdmissionReview: {error}\n") from None
        try:
            return web.json_response(await decide(review))
        except MalformedReviewError as error:
            raise web.HTTPBadRequest(text=f"not a review that this webhook takes: {error}\n") from None
        except web.HTTPException:
            raise
        except Exception as error:
            metrics.ADMISSION_ERRORS.labels(webhook).inc()
            log.bug("admitting a request that could not be reviewed", error, webhook=webhook)
            return web.json_response(review.admit())


def _timeout(request: web.Request) -> float:
    """The API server says how long it will wait."""
    return min(_core.parse_duration(_core.inert(request.query.get("timeout", ""))) or _DEFAULT_TIMEOUT, 30)
