"""A stand-in API server over TLS, in a process of its own, for more pods and events than a real one holds here."""

import asyncio
import itertools
import multiprocessing
import ssl
import time

import uvloop
from aiohttp import web

from benches.workload import delimited, envelope, frame, varint
from tests.cluster import certificates
from tests.cluster.cluster import STAND_IN_NODE, free_port

_PROTOBUF = "application/vnd.kubernetes.protobuf"


class Replay:
    """The benchmark's side. `call` runs a method of the server, and returns its result."""

    def __init__(self, workload, pods, folder):
        self.authority, key, port = folder / "tls.crt", folder / "tls.key", free_port()
        certificates.write_self_signed(self.authority, key, ["127.0.0.1"])
        self.url = f"https://127.0.0.1:{port}"
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(
            target=_serve, args=(workload, pods, self.authority, key, port, theirs), daemon=True
        )
        self._process.start()
        self._pipe.recv()

    def call(self, name, **arguments):
        self._pipe.send((name, arguments))
        return self._pipe.recv()

    def close(self):
        self._process.kill()
        self._process.join()


def _serve(workload, pods, certificate, key, port, pipe):
    async def main():
        server, tls = _Server(workload, pods), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        runner = web.ServerRunner(web.Server(server.handle, handler_cancellation=True, access_log=None))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port, ssl_context=tls).start()
        pipe.send("ready")
        while True:
            name, arguments = await asyncio.to_thread(pipe.recv)
            pipe.send(await getattr(server, name)(**arguments))

    uvloop.run(main())


class _Server:
    def __init__(self, workload, pods):
        self._workload, self._pods = workload, pods
        self._watch, self._watched, self._expired = None, asyncio.Event(), asyncio.Event()
        self._asked, self._open = asyncio.Event(), asyncio.Event()
        self._fresh = itertools.count(10**9)
        self._sent_at, self._latencies = {}, []
        self._lease = {"metadata": {"name": "lastcall", "resourceVersion": "1"}, "spec": {"leaseDurationSeconds": 1}}

    async def handle(self, request):
        if "/leases" in request.path:
            if request.method == "PUT":
                self._lease = await request.json()
            return await asyncio.Event().wait() if "watch" in request.query else web.json_response(self._lease)
        if request.method != "GET":
            if request.method == "PATCH":
                self._latencies.append(time.monotonic() - self._sent_at.pop(int(request.path.split("/")[-2][-12:])))
            await request.read()
            return web.json_response({})
        if not request.path.endswith("/pods"):
            return await self._nothing(request)
        self._asked.set()
        await self._open.wait()
        return await self._stream(request) if "watch" in request.query else self._page(request)

    async def _nothing(self, request):
        """There are no Events, and the one node is Ready."""
        if "watch" in request.query:
            await web.StreamResponse().prepare(request)
            await asyncio.Event().wait()
        node = {
            "metadata": {"name": STAND_IN_NODE, "uid": "1"},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        }
        items = [node] if request.path.endswith("/nodes") else []
        return web.json_response({"metadata": {"resourceVersion": "1"}, "items": items})

    def _page(self, request):
        first = int(request.query.get("continue") or 0)
        end = min(self._pods, first + int(request.query.get("limit") or self._pods))
        page = self._workload.protobuf_page(range(first, end), str(end) if end < self._pods else "")
        return web.Response(body=page, content_type=_PROTOBUF)

    async def _stream(self, request):
        self._watch = response = web.StreamResponse(headers={"Content-Type": f"{_PROTOBUF};stream=watch"})
        await response.prepare(request)
        self._watched.set()
        await self._expired.wait()
        self._expired.clear()
        return response

    async def await_first_list(self):
        """The list is held back until `release`, so that a start-up can be told from a sync."""
        await asyncio.wait_for(self._asked.wait(), 60)

    async def release(self):
        self._open.set()

    async def await_watch(self):
        await asyncio.wait_for(self._watched.wait(), 300)

    async def churn(self, events, rate, due_every=None):
        """Modifies pods, each event in a write of its own. Returns the seconds from each due pod to its write."""
        await self._watched.wait()
        began = time.monotonic()
        for turn in range(events):
            await asyncio.sleep(max(0, began + turn / rate - time.monotonic()))
            if due_every and turn % due_every == 0:
                number = next(self._fresh)
                pod, self._sent_at[number] = self._workload.due.copy("protobuf", number), time.monotonic()
            else:
                pod = self._workload.pod("protobuf", turn * 7919 % self._pods)
            await self._watch.write(frame(b"MODIFIED", pod))
        await asyncio.sleep(0.5)
        assert not self._sent_at, "every due pod was finished"
        return self._latencies

    async def turnover(self, events):
        """As fast as they are read: pods that start, reach their state in the mix, and are deleted."""
        await self._watched.wait()
        for number in itertools.islice(self._fresh, events // 3):
            pod = self._workload.pod("protobuf", number)
            await self._watch.write(b"".join(frame(kind, pod) for kind in (b"ADDED", b"MODIFIED", b"DELETED")))
            await asyncio.sleep(0)
        return events // 3 * 3

    async def expire(self):
        """Ends the watch with a 410, and returns when the client has listed and is watching again."""
        await self._watched.wait()
        self._watched.clear()
        gone = envelope(b"Status", delimited(3, b"too old resource version") + varint(6 << 3) + varint(410))
        event = delimited(1, b"ERROR") + delimited(2, delimited(1, gone))
        await self._watch.write(len(event).to_bytes(4, "big") + event)
        self._expired.set()
        await self._watched.wait()
