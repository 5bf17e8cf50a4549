import aiohttp
import pytest

from lastcall.errors import LastcallError
from lastcall.telemetry.server import Addresses, serve
from tests.cluster.cluster import free_port


def serving(metrics, probes):
    addresses = Addresses(("127.0.0.1", metrics), ("127.0.0.1", probes))
    return serve(addresses, health=lambda: None, readiness=lambda: "not yet")


async def test_each_port_has_only_its_own_pages():
    metrics, probes = free_port(), free_port()
    expected = {
        ("GET", metrics, "/metrics"): 200,
        ("GET", probes, "/metrics"): 404,
        ("GET", metrics, "/healthz"): 404,
        ("GET", probes, "/healthz?verbose"): 200,
        ("HEAD", probes, "/healthz"): 200,
        ("POST", probes, "/healthz"): 405,
        ("GET", probes, "/readyz"): 503,
    }
    async with serving(metrics, probes), aiohttp.ClientSession() as session:
        for (method, port, path), status in expected.items():
            async with session.request(method, f"http://127.0.0.1:{port}{path}") as response:
                assert response.status == status, (method, path)


async def test_a_port_is_held_only_while_it_is_served():
    metrics, probes = free_port(), free_port()
    for _ in range(2):
        async with serving(metrics, probes):
            with pytest.raises(LastcallError, match=rf"127.0.0.1:{probes} \(--health-probe-bind-address\)"):
                await serving(free_port(), probes).__aenter__()
