"""The real node: containerd and the kubelet."""

import json

from tests.cluster import images
from tests.cluster.seal import NODE_ADDRESS, POD_NETWORK
from tests.support.waiting import eventually

NAME = "node"

_CONTAINERD = """
version = 2
root = "{folder}/containerd"
[plugins."io.containerd.internal.v1.opt"]
path = "{folder}/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
cni = {{ bin_dir = "{plugins}", conf_dir = "{folder}/cni" }}
"""
_SYSTEMD_CGROUPS = """
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { SystemdCgroup = true }
"""
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupDriver": "cgroupfs",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    # The machine's memory and disk are not the cluster's to police.
    "evictionHard": {"memory.available": "1Mi"},
    "failCgroupV1": False,
    "failSwapOn": False,
    "imageGCHighThresholdPercent": 100,
    "makeIPTablesUtilChains": False,
    "oomScoreAdj": 0,
    "resolvConf": "",
    "volumePluginDir": "/run/volume-plugins",
}


def write_configuration(folder, cni_plugins, *, network=POD_NETWORK, feature_gates=(), systemd=False):
    """A node with a `network` of its own is its pods' gateway. With `systemd`, that manages the cgroups."""
    containerd = _CONTAINERD.format(folder=folder, pause=images.PAUSE, plugins=cni_plugins)
    kubelet = _KUBELET | {"featureGates": dict.fromkeys(feature_gates, True)}
    route = {"dst": "0.0.0.0/0"} | ({"gw": NODE_ADDRESS} if network == POD_NETWORK else {})
    bridge = {"type": "bridge", "bridge": "cni0", "isGateway": network != POD_NETWORK}
    bridge["ipam"] = {"type": "host-local", "subnet": network, "routes": [route]}
    (folder / "cni").mkdir()
    (folder / "cni/pods.conflist").write_text(json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}))
    (folder / "containerd.toml").write_text(containerd + _SYSTEMD_CGROUPS * systemd)
    (folder / "kubelet.json").write_text(json.dumps(kubelet | ({"cgroupDriver": "systemd"} if systemd else {})))


class Node:
    def __init__(self, host, kubeconfig, cni_plugins, feature_gates):
        folder = host.folder
        write_configuration(folder, cni_plugins, feature_gates=feature_gates)
        containerd = host.start("containerd", "--config", folder / "containerd.toml")
        eventually(lambda: host.start("ctr", "version").wait() == 0, 60, containerd.output)
        images.load_basics(host)
        self.cni_plugins, self._host = cni_plugins, host
        self._flags = [f"--config={folder}/kubelet.json", f"--kubeconfig={kubeconfig}"]
        self.kubelet = None

    def start_kubelet(self):
        self.kubelet = self._host.start(
            "kubelet", *self._flags, f"--hostname-override={NAME}", f"--node-ip={NODE_ADDRESS}"
        )
