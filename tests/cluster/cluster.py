"""etcd, the API server, the controller manager and the scheduler; and with root, a node."""

import contextlib
import json
import os
import secrets
import socket
import subprocess

import urllib3

from tests.cluster import certificates, node, tools
from tests.cluster.api import Api, RefusedError
from tests.cluster.host import Host
from tests.cluster.seal import API_SERVICE_ADDRESS, NODE_ADDRESS
from tests.support.objects import holds
from tests.support.waiting import eventually

IS_ROOT = os.geteuid() == 0
STAND_IN_NODE = "stand-in"
"""Ready, but with no kubelet: its pods keep whatever status is patched in."""

# Without the node lifecycle controller, a stand-in stays as Ready as it is told to be.
_CONTROLLERS = (
    "job,cronjob,deployment,replicaset,daemonset,disruption,garbagecollector,namespace,ttl-after-finished,"
    "serviceaccount,serviceaccount-token,root-ca-cert-publisher,endpoint,endpointslice,resourcequota,"
    "persistentvolume-binder,clusterrole-aggregation"
)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def running(*, with_node=IS_ROOT, feature_gates=(), node_lifecycle=False):
    """With `node_lifecycle`, a node that goes silent is found out and emptied, and there is no stand-in."""
    runtime, cni_plugins = tools.node() if IS_ROOT else ([], None)
    with contextlib.closing(Host([*tools.kubernetes(), *runtime], sealed=IS_ROOT)) as host:
        yield Cluster(host, cni_plugins if with_node else None, feature_gates, node_lifecycle)


class Cluster:
    def __init__(self, host, cni_plugins, feature_gates, node_lifecycle):
        self.host = host
        # Streaming lists need a later etcd than conda-forge has.
        self._feature_gates = ",".join(["WatchList=false", *(f"{gate}=true" for gate in feature_gates)])
        self._key, self._certificate = host.folder / "tls.key", host.folder / "tls.crt"
        certificates.write_self_signed(self._certificate, self._key, ["127.0.0.1", NODE_ADDRESS, API_SERVICE_ADDRESS])
        self._port = 443 if host.sealed else free_port()
        self.api = Api(f"https://127.0.0.1:{self._port}", self._certificate, secrets.token_hex())
        (host.folder / "tokens.csv").write_text(f"{self.api.token},admin,admin,system:masters\n")
        self.kubeconfig = self.write_kubeconfig(host.folder / "kubeconfig")

        self._start_etcd()
        self.start_api_server(wait=False)
        self.node = cni_plugins and node.Node(host, self.kubeconfig, cni_plugins, feature_gates)
        self._wait_for_api_server()
        common = (f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0", "--kube-api-qps=200")
        host.start("kube-scheduler", *common)
        signing = (f"--root-ca-file={self._certificate}", f"--service-account-private-key-file={self._key}")
        controllers = _CONTROLLERS + ",node-lifecycle-controller,taint-eviction-controller" * node_lifecycle
        manager = host.start("kube-controller-manager", *common, *signing, f"--controllers={controllers}")
        if not node_lifecycle:
            self.add_stand_in_node(STAND_IN_NODE)
        if self.node:
            self.node.start_kubelet()
            eventually(lambda: holds(self.api.find(f"nodes/{node.NAME}"), "Ready"), 60, self.node.kubelet.output)
        eventually(lambda: self.api.within("default").find("serviceaccounts/default"), 60, manager.output)

    def _start_etcd(self):
        self.etcd, peer = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
        data = "/run/etcd" if self.host.sealed else self.host.folder / "etcd"
        urls = (
            f"--listen-client-urls={self.etcd}",
            f"--advertise-client-urls={self.etcd}",
            f"--listen-peer-urls={peer}",
        )
        self.host.start("etcd", f"--data-dir={data}", *urls, environment=_etcd_environment())

    def start_api_server(self, *, wait=True):
        # Outside a sealed network it listens on loopback alone, which no Endpoints object may name.
        loopback = ["--bind-address=127.0.0.1", "--endpoint-reconciler-type=none"]
        self.api_server = self.host.start(
            "kube-apiserver",
            *([] if self.host.sealed else loopback),
            f"--advertise-address={NODE_ADDRESS}",
            f"--secure-port={self._port}",
            f"--etcd-servers={self.etcd}",
            f"--tls-cert-file={self._certificate}",
            f"--tls-private-key-file={self._key}",
            f"--token-auth-file={self.host.folder}/tokens.csv",
            f"--service-account-key-file={self._certificate}",
            f"--service-account-signing-key-file={self._key}",
            "--service-account-issuer=lastcall-test",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--authorization-mode=RBAC",
            "--enable-aggregator-routing=true",  # With no kube-proxy, it picks a webhook's endpoint by itself.
            "--disable-admission-plugins=TaintNodesByCondition",
            "--kubelet-preferred-address-types=InternalIP",
            f"--feature-gates={self._feature_gates}",
        )
        if wait:
            self._wait_for_api_server()

    def _wait_for_api_server(self):
        def ready():
            with contextlib.suppress(RefusedError, urllib3.exceptions.HTTPError):
                return self.api.raw("GET", "/readyz")

        eventually(ready, 90, self.api_server.output)

    def write_kubeconfig(self, file, *, server=None, user=None, namespace="default"):
        cluster = {"server": server or self.api.server, "certificate-authority": str(self._certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": user or {"token": self.api.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
        }
        file.write_text(json.dumps(config))
        return file

    def add_stand_in_node(self, name, *, ready=True):
        status = {"conditions": [{"type": "Ready", "status": str(ready)}]}
        self.api.create("nodes", {"metadata": {"name": name}, "spec": {"unschedulable": True}, "status": status})

    def new_namespace(self, name=None):
        name = name or f"test-{secrets.token_hex(4)}"
        self.api.create("namespaces", {"metadata": {"name": name}})
        api = self.api.within(name)
        # The controller manager would, but not until it has recovered from a restart of the API server.
        with contextlib.suppress(RefusedError):
            api.create("serviceaccounts", {"metadata": {"name": "default"}})
        return api

    def kubectl(self, *arguments, **options):
        command = [
            self.host.which("kubectl"),
            f"--kubeconfig={self.kubeconfig}",
            f"--cache-dir={self.host.folder}/kube",
        ]
        return subprocess.run([*command, *arguments], check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def _etcd_environment():
    return {"ETCD_UNSUPPORTED_ARCH": "arm64"} if os.uname().machine == "aarch64" else {}
