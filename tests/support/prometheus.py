"""A real Prometheus, which finds its targets as the operator would from the chart's ServiceMonitor."""

import json
import re

import urllib3

from tests.cluster import tools
from tests.cluster.cluster import free_port
from tests.support.waiting import eventually


def programs(host):
    with host.online():
        return tools.debian("prometheus", with_dependencies=True) / "usr/bin"


class Prometheus:
    def __init__(self, cluster, monitor):
        def keeping(label, value):
            return {"action": "keep", "source_labels": [f"__meta_kubernetes_{label}"], "regex": value}

        def copying(label, target):
            return {"source_labels": [f"__meta_kubernetes_{label}"], "target_label": target}

        selector, (endpoint,) = monitor["spec"]["selector"]["matchLabels"], monitor["spec"]["endpoints"]
        steps = [keeping("service_label_" + re.sub(r"\W", "_", key), value) for key, value in selector.items()]
        steps += [keeping("endpoint_port_name", endpoint["port"])]
        steps += [copying("namespace", "namespace"), copying("service_name", "service"), copying("pod_name", "pod")]
        source = {"role": "endpoints", "kubeconfig_file": str(cluster.kubeconfig)}
        source["namespaces"] = {"names": [monitor["metadata"]["namespace"]]}
        job = {"job_name": "lastcall", "kubernetes_sd_configs": [source], "relabel_configs": steps}
        config, self._address = cluster.host.folder / "prometheus.json", f"127.0.0.1:{free_port()}"
        config.write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}))
        flags = [f"--config.file={config}", f"--web.listen-address={self._address}", "--storage.tsdb.path=/run/tsdb"]
        self.process = cluster.host.start(programs(cluster.host) / "prometheus", *flags)
        eventually(lambda: "ready to receive" in self.process.output(), 60, self.process.output)

    def query(self, expression):
        with urllib3.PoolManager() as pool:
            answer = pool.request("GET", f"http://{self._address}/api/v1/query", fields={"query": expression}).json()
        assert answer["status"] == "success", answer
        return answer["data"]["result"]
