import json

import pytest

from lastcall.kube.client import ApiError, Client, proxy_for
from lastcall.kube.credentials import Connection, Credentials
from lastcall.kube.routes import Route
from tests.support.servers import Receiver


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
        try:
            await client.fetch("patch", Route("pods/status", "ns", "pod"), {"status": {}})
        except ApiError:
            assert not sent

    assert len(server.messages) == sent


def test_no_proxy_may_hold_networks(monkeypatch):
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:3128")
    monkeypatch.setenv("no_proxy", "10.96.0.0/12,.internal")

    proxies = [proxy_for(f"https://{host}") for host in ("10.96.0.1", "127.0.0.1:6443", "api.internal", "example.test")]

    assert proxies == [None, None, None, "http://127.0.0.1:3128"]
