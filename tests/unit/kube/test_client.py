import asyncio
import contextlib
import json
import socket

import pytest
from aiohttp import web

from lastcall.kube.batcher import EventBatcher
from lastcall.kube.client import ApiError, Client
from lastcall.kube.credentials import Connection, Credentials
from lastcall.kube.routes import Route
from tests.support.servers import Receiver, Server


def kubeconfig(file, name, server):
    contexts = [{"name": name, "context": {"cluster": name, "namespace": name}}]
    file.write_text(
        json.dumps(
            {"current-context": name, "contexts": contexts, "clusters": [{"name": name, "cluster": {"server": server}}]}
        )
    )
    return str(file)


async def test_of_several_kubeconfigs_the_first_names_the_context(tmp_path):
    files = [kubeconfig(tmp_path / name, name, "http://127.0.0.1:1") for name in ("first", "second")]

    assert (await Credentials.load(Connection(":".join(files)))).namespace == "first"


@pytest.mark.parametrize(
    ("allowances", "sent"), [([5, 5], 1), ([0], 0), ([5, 0], 0)], ids=["open", "shut", "shuts while connecting"]
)
async def test_a_write_leaves_only_while_the_fence_is_open(tmp_path, stack, allowances, sent):
    server, answers = Receiver(), iter(allowances)
    stack.callback(server.close)
    credentials = await Credentials.load(Connection(kubeconfig(tmp_path / "config", "c", server.url)))

    async with Client(credentials, fence=lambda: next(answers, allowances[-1])) as client:
        with contextlib.nullcontext() if sent else pytest.raises(ApiError, match="not the leader"):
            await client.fetch("patch", Route("pods/status", "ns", "pod"), {"status": {}})

    assert len(server.messages) == sent


class EndsAtOnce(Server):
    """Its answer ends a moment after it has begun, and tries to leave a cookie."""

    async def handle(self, request):
        self.cookies = dict(request.cookies)
        response = web.StreamResponse(headers={"Set-Cookie": "a=b"})
        await response.prepare(request)
        await response.write(b"{}")
        await asyncio.sleep(0.003)
        return response


@pytest.mark.parametrize("verb", ["watch", "list"])
async def test_nothing_of_one_request_reaches_the_next(tmp_path, stack, monkeypatch, verb):
    """The response ends while the batcher has the socket set to wake late."""
    server = stack.enter_context(contextlib.closing(EndsAtOnce()))
    url = server.url.replace("127.0.0.1", "localhost")  # No cookie is taken from an address.
    monkeypatch.setattr(socket, "SO_RCVLOWAT", socket.SO_PRIORITY)  # It can be read back, and lets the end through.
    monkeypatch.setattr("lastcall.kube.batcher._BACKLOG_BYTES", 5)
    monkeypatch.setattr("lastcall.kube.batcher._PAUSE", 0.2)

    async with Client(await Credentials.load(Connection(kubeconfig(tmp_path / "config", "c", url)))) as client:
        async with client.stream(verb, Route("pods"), {}, idle=5, timeout=5) as response:
            with contextlib.closing(EventBatcher(response)) as batcher:
                batcher.gather()
                await response.read()
        async with client.stream("watch", Route("pods"), {}, idle=5, timeout=5) as response:
            connection = response.connection.transport.get_extra_info("socket")
            assert connection.getsockopt(socket.SOL_SOCKET, socket.SO_PRIORITY) <= 1

    assert server.cookies == {}
