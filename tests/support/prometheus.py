"""A real Prometheus: with targets to scrape, or with made-up series."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

import urllib3

from tests.cluster import tools
from tests.cluster.cluster import free_port
from tests.cluster.seal import NODE_ADDRESS
from tests.support.waiting import eventually


def programs(host):
    with host.online():
        return tools.debian("prometheus", with_dependencies=True) / "usr/bin"


def _targets(api, monitor):
    """Debian's build cannot discover them by itself."""
    selector, (wanted,) = monitor["spec"]["selector"]["matchLabels"], monitor["spec"]["endpoints"]
    for service in api.list("services", labelSelector=",".join(map("=".join, selector.items()))):
        name = service["metadata"]["name"]
        for subset in eventually(lambda name=name: (api.find(f"endpoints/{name}") or {}).get("subsets")):
            ports = [it["port"] for it in subset["ports"] if it["name"] == wanted["port"]]
            addresses = subset.get("addresses", []) + subset.get("notReadyAddresses", [])
            targets = [f"{address['ip']}:{port}" for address in addresses for port in ports]
            yield {"targets": targets, "labels": {"namespace": api.namespace, "service": name}}


def for_monitor(cluster, monitor):
    """With the targets that the operator would find for the chart's ServiceMonitor."""
    api = cluster.api.within(monitor["metadata"]["namespace"])
    job = {"job_name": "lastcall", "static_configs": list(_targets(api, monitor))}
    return Prometheus(cluster.host, [job | {"honor_labels": monitor["spec"]["endpoints"][0]["honorLabels"]}])


def for_the_kubelet(cluster):
    job = {"job_name": "kubelet", "scheme": "https", "metrics_path": "/metrics/cadvisor", "scrape_interval": "5s"}
    job |= {"tls_config": {"insecure_skip_verify": True}, "static_configs": [{"targets": [f"{NODE_ADDRESS}:10250"]}]}
    return Prometheus(cluster.host, [job], address=NODE_ADDRESS)


class Prometheus:
    def __init__(self, host, jobs=(), *, backfill=None, address="127.0.0.1"):
        """`backfill` is in the OpenMetrics format."""
        self.port, folder = free_port(), Path(tempfile.mkdtemp(dir=host.folder))
        self.url, config, data = f"http://{address}:{self.port}", folder / "prometheus.json", folder / "data"
        config.write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": jobs}))
        if backfill:
            (file := folder / "series.txt").write_text(backfill)
            tool = [programs(host) / "promtool", "tsdb", "create-blocks-from", "--max-block-duration=100h"]
            subprocess.run([*tool, "openmetrics", file, data], check=True, capture_output=True)
        flags = [
            f"--config.file={config}",
            f"--web.listen-address={address}:{self.port}",
            f"--storage.tsdb.path={data}",
        ]
        self.process = host.start(programs(host) / "prometheus", *flags)
        eventually(lambda: "ready to receive" in self.process.output(), 60, self.process.output)

    def close(self):
        self.process.stop()

    def ask(self, endpoint, parameters):
        with urllib3.PoolManager() as pool:
            return pool.request("POST", f"{self.url}/api/v1/{endpoint}", fields=parameters, encode_multipart=False).data

    def queries(self):
        """How many it has been asked."""
        with urllib3.PoolManager() as pool:
            text = pool.request("GET", f"{self.url}/metrics").data.decode()
        return sum(
            map(int, re.findall(r'^prometheus_http_requests_total.*"/api/v1/query.* (\d+)$', text, re.MULTILINE))
        )

    def query(self, expression):
        answer = json.loads(self.ask("query", {"query": expression}))
        assert answer["status"] == "success", answer
        return answer["data"]["result"]
