"""A stand-in API server and Prometheus, in a process of its own, for more pods and events than real ones hold here."""

import asyncio
import itertools
import json
import multiprocessing
import ssl
import time
from collections import defaultdict

import uvloop
from aiohttp import web

from benches import protobuf
from benches.workload import GANGS, KINDS, is_a_rank, json_page
from tests.cluster import certificates
from tests.cluster.cluster import free_port

_PROTOBUF = "application/vnd.kubernetes.protobuf"
_PODS = {"name": "pods", "singularName": "pod", "namespaced": True, "kind": "Pod", "verbs": ["list"]}
_GANGS = {"name": GANGS, "singularName": "pytorchjob", "namespaced": True, "kind": "PyTorchJob", "verbs": ["list"]}
_KUBEFLOW = {"groupVersion": "kubeflow.org/v1", "version": "v1"}
_GPUS, _QUIET_PODS = 1000, 100
_DISCOVERY = {
    "/api": {"kind": "APIVersions", "versions": ["v1"]},
    "/apis": {"kind": "APIGroupList", "groups": [{"name": "kubeflow.org", "versions": [_KUBEFLOW]}]},
    "/apis/kubeflow.org/v1": {"kind": "APIResourceList", "resources": [_GANGS], **_KUBEFLOW},
    "/api/v1": {"kind": "APIResourceList", "groupVersion": "v1", "resources": [_PODS]},
}


class Replay:
    """The benchmark's side. `call` runs a method of the server, and returns its result."""

    def __init__(self, workload, pods, folder):
        self.authority, key, port = folder / "tls.crt", folder / "tls.key", free_port()
        certificates.write_self_signed(self.authority, key, ["127.0.0.1"])
        self.url = f"https://127.0.0.1:{port}"
        self.kubeconfig = folder / "config"
        cluster = {"name": "c", "cluster": {"server": self.url, "certificate-authority": str(self.authority)}}
        context = {"name": "c", "context": {"cluster": "c", "user": "u"}}
        user = {"name": "u", "user": {"token": "unchecked"}}
        config = {"current-context": "c", "clusters": [cluster], "contexts": [context], "users": [user]}
        self.kubeconfig.write_text(json.dumps(config))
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


def _is_about_owners(request):
    return "kind!=Pod" in request.query.get("fieldSelector", "")


def _survey(workload, pods):
    """Prometheus' first answer: some ranks have a GPU at work, and some other pods are quiet at present."""
    series = [({"signal": "Scraped"}, pods)]
    for number in itertools.islice(filter(is_a_rank, range(pods)), _GPUS):
        gpu = workload.names(number) | {"UUID": f"GPU-{number:036}", "gpu": "0", "Hostname": "node"}
        series += [(gpu | {"signal": it}, 45) for it in ("MostUse", "LeastUse", "MemoryUse")]
    for number in range(20, pods, 100)[:_QUIET_PODS]:
        series += [(workload.names(number) | {"signal": it}, 0.001) for it in ("Cpu", "Traffic")]
    return [{"metric": labels, "value": [1, str(value)]} for labels, value in series]


class _Server:
    def __init__(self, workload, pods):
        self._workload, self._pods = workload, pods
        self._watches, self._watched, self._expired = {}, defaultdict(asyncio.Event), asyncio.Event()
        self._asked, self._open = asyncio.Event(), asyncio.Event()
        self._fresh = itertools.count(10**9)
        self._sent_at, self._latencies = {}, []
        self._answers = {"/api/v1/query": _survey(workload, pods), "/api/v1/query_range": []}
        self._lease = {"metadata": {"name": "lastcall", "resourceVersion": "1"}, "spec": {"leaseDurationSeconds": 1}}

    async def handle(self, request):
        if request.path in _DISCOVERY:
            return web.json_response(_DISCOVERY[request.path])
        if request.path in self._answers:
            await request.read()
            return web.json_response({"status": "success", "data": {"result": self._answers[request.path]}})
        if "/leases" in request.path:
            if request.method == "PUT":
                self._lease = await request.json()
            return await asyncio.Event().wait() if "watch" in request.query else web.json_response(self._lease)
        if request.method != "GET":
            if request.method == "PATCH":
                await self._take_finish(int(request.path.split("/")[-2][-12:]))
            await request.read()
            return web.json_response({})
        self._asked.set()
        await self._open.wait()
        resource = request.path.rpartition("/")[2]
        return await self._stream(resource, request) if "watch" in request.query else self._page(resource, request)

    async def _take_finish(self, number):
        self._latencies.append(time.monotonic() - self._sent_at.pop(number))
        await self._send("pods", b"DELETED", self._due(number))

    def _due(self, number):
        return self._workload.due.copy("protobuf", number, number * 7919 % self._pods)

    def _page(self, resource, request):
        if resource not in {*KINDS, GANGS} or _is_about_owners(request):
            return web.json_response({"metadata": {"resourceVersion": "1"}, "items": []})
        count, make = self._workload.listing(resource, self._pods)
        first = int(request.query.get("continue") or 0)
        end = min(count, first + int(request.query.get("limit") or count))
        kind, token = KINDS.get(resource, b"PyTorchJob"), str(end) if end < count else ""
        if _PROTOBUF in request.headers["Accept"]:
            page = protobuf.page(kind, (make("protobuf", it) for it in range(first, end)), token)
            return web.Response(body=page, content_type=_PROTOBUF)
        page = json_page(kind, (make("json", it) for it in range(first, end)), token)
        return web.Response(body=page, content_type="application/json")

    async def _stream(self, resource, request):
        response = web.StreamResponse(headers={"Content-Type": f"{_PROTOBUF};stream=watch"})
        await response.prepare(request)
        resource = "others" if _is_about_owners(request) else resource
        self._watches[resource] = response
        self._watched[resource].set()
        ended = self._expired if resource == "pods" else asyncio.Event()
        try:
            async with asyncio.timeout(int(request.query["timeoutSeconds"])):
                await ended.wait()
        except TimeoutError:
            pass
        finally:
            ended.clear()
            if self._watches[resource] is response:
                self._watched[resource].clear()
        return response

    async def _send(self, resource, change, raw):
        await self._watched[resource].wait()
        await self._watches[resource].write(protobuf.frame(change, raw, KINDS[resource]))

    async def await_first_list(self):
        """The list is held back until `release`, so that a start-up can be told from a sync."""
        await asyncio.wait_for(self._asked.wait(), 60)

    async def release(self):
        self._open.set()

    async def await_watches(self, resources):
        async with asyncio.timeout(300):
            for resource in resources:
                await self._watched[resource].wait()

    async def churn(self, seconds, rate, due_every=None, events_rate=0):
        """Modifies pods and tells of Events, one to a write. Returns the seconds from each due pod to its patch."""

        async def modify_a_pod(turn):
            if due_every and turn % due_every == 0:
                number = next(self._fresh)
                pod, self._sent_at[number] = self._due(number), time.monotonic()
            else:
                pod = self._workload.pod("protobuf", turn * 7919 % self._pods)
            await self._send("pods", b"MODIFIED", pod)

        async def tell_an_event(turn):
            """Every other one is about a pod that has not opted in, and is never heard of again."""
            number = next(self._fresh) if turn % 2 else turn // 2 * 7919 % self._pods
            await self._send("events", b"ADDED", self._workload.event("protobuf", number, number % self._pods))

        self._latencies = []
        await asyncio.gather(_at_rate(modify_a_pod, rate, seconds), _at_rate(tell_an_event, events_rate, seconds))
        async with asyncio.timeout(10):
            while self._sent_at:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        return self._latencies

    async def turnover(self, events):
        """As fast as they are read: pods that start, reach their state in the mix, and are deleted."""
        for number in itertools.islice(self._fresh, events // 3):
            pod = self._workload.pod("protobuf", number, number % self._pods)
            for change in (b"ADDED", b"MODIFIED", b"DELETED"):
                await self._send("pods", change, pod)
            await asyncio.sleep(0)
        return events // 3 * 3

    async def expire(self):
        """Ends the watch of pods with a 410, and returns when the client has listed and is watching again."""
        gone = protobuf.delimited(3, b"too old resource version") + protobuf.varint(6 << 3) + protobuf.varint(410)
        await self._watches["pods"].write(protobuf.frame(b"ERROR", gone, b"Status"))
        self._watched["pods"].clear()
        self._expired.set()
        await self._watched["pods"].wait()


async def _at_rate(send, rate, seconds):
    began = time.monotonic()
    for turn in range(round(rate * seconds)):
        await asyncio.sleep(max(0, began + turn / rate - time.monotonic()))
        await send(turn)
    assert time.monotonic() < began + seconds * 1.02 + 1, "the server kept to the rate"
