"""HTTP servers on loopback, each in a thread: a webhook receiver, and a proxy that injects faults."""

import asyncio
import json
import ssl
import threading
import time
from dataclasses import dataclass

import aiohttp
from aiohttp import web


class Server:
    def __init__(self, host="127.0.0.1", tls=None):
        self._host, self._tls = host, tls
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.url = self._call(self._open())

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    async def _open(self):
        server = web.Server(self.handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, self._host, 0, ssl_context=self._tls).start()
        return f"http{'s' if self._tls else ''}://{self._host}:{self._runner.addresses[0][1]}"

    async def _close(self):
        await self._runner.cleanup()

    def close(self):
        self._call(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


@dataclass
class Message:
    at: float
    headers: dict
    body: bytes
    status: object

    @property
    def json(self):
        return json.loads(self.body)


class Receiver(Server):
    """Gives `answers` in turn, and the last one ever after: a status, (status, headers), or "hang"."""

    def __init__(self, *answers, **where):
        self.answers = list(answers or [200])
        self.messages = []
        super().__init__(**where)

    async def handle(self, request):
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        status, headers = answer if isinstance(answer, tuple) else (answer, {})
        self.messages.append(Message(time.monotonic(), dict(request.headers), await request.read(), status))
        if status == "hang":
            await asyncio.Event().wait()
        return web.Response(status=status, headers=headers)

    def accepted(self):
        """The names of the pods whose message got a 200."""
        return [message.json["data"]["name"] for message in list(self.messages) if message.status == 200]


@dataclass
class Request:
    at: float
    method: str
    path: str
    query: dict
    body: bytes
    status: int | None = None

    @property
    def is_watch(self):
        return "watch" in self.query

    @property
    def is_pod_write(self):
        return self.method != "GET" and "/pods/" in self.path

    @property
    def is_pod_watch(self):
        return self.path.endswith("/pods") and self.is_watch

    @property
    def is_pod_list(self):
        return self.path.endswith("/pods") and not self.is_watch


class Proxy(Server):
    """Stands between lastcall and the real API server.

    `fault` is called with each request, and may return a status to answer with, (status, headers), "hang" or "reset".
    """

    def __init__(self, api):
        self.requests = []
        self.fault = lambda request: None
        self.delay = 0.0
        self.json_only = False
        self.rewrite = lambda chunk: chunk
        self._api = api
        self._silenced_at = 0.0
        self._streams = set()
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(api.authority, api.authority.with_suffix(".key"))
        super().__init__(tls=tls)

    async def _open(self):
        connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=self._api.authority), limit=0)
        self._session = aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout())
        return await super()._open()

    async def _close(self):
        await super()._close()
        await self._session.close()

    def silence(self):
        """Open connections stay open, but carry nothing ever again."""
        self._silenced_at = time.monotonic()

    def black_hole(self):
        self.fault = lambda request: "hang"
        self.silence()

    def cut(self):
        """Resets the open connections."""
        for transport in list(self._streams):
            self._loop.call_soon_threadsafe(transport.abort)

    def heal(self):
        self.fault, self.delay = lambda request: None, 0.0

    def writes(self):
        return [request for request in list(self.requests) if request.method != "GET"]

    async def handle(self, incoming):
        request = Request(time.monotonic(), incoming.method, incoming.path, dict(incoming.query), await incoming.read())
        self.requests.append(request)
        fault, transport = self.fault(request), incoming.transport
        if fault == "hang":
            await asyncio.Event().wait()
        fault, headers = fault if isinstance(fault, tuple) else (fault, {"Retry-After": "1"} if fault == 429 else {})
        if isinstance(fault, int):
            request.status = fault
            return web.json_response(
                {"kind": "Status", "code": fault, "message": "injected"}, status=fault, headers=headers
            )
        self._streams.add(transport)
        try:
            if fault != "reset":
                return await self._forward(incoming, request)
        except (aiohttp.ClientError, OSError):
            pass
        finally:
            self._streams.discard(transport)
        if transport:
            transport.abort()
        return web.Response()

    async def _forward(self, incoming, request):
        headers = {
            name: incoming.headers[name]
            for name in ("Authorization", "Accept", "Content-Type")
            if name in incoming.headers
        }
        if self.json_only:
            headers["Accept"] = "application/json"
        await asyncio.sleep(self.delay)
        url = self._api.server + request.path
        async with self._session.request(
            request.method, url, params=request.query, data=request.body or None, headers=headers
        ) as answer:
            request.status = answer.status
            response = web.StreamResponse(
                status=answer.status, headers={"Content-Type": answer.headers["Content-Type"]}
            )
            await response.prepare(incoming)
            async for chunk in answer.content.iter_any():
                if self._silenced_at > request.at:
                    await asyncio.Event().wait()
                await response.write(self.rewrite(chunk))
            return response
