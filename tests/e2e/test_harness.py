import subprocess
import sys
from pathlib import Path

import psutil

from tests.support.distribution import ROOT
from tests.support.waiting import eventually

OWNER = """
import sys
from tests.cluster.cluster import running
from tests.support.objects import holds, pod, sidecar
from tests.support.waiting import eventually

with running() as cluster:
    api = cluster.api.within("default")
    api.create("pods", pod("idle", sidecar()))
    eventually(lambda: holds(api.get("pods/idle"), "Ready"), 60)
    print(cluster.host.folder, flush=True)
    sys.stdin.read()
"""


def test_a_cluster_whose_owner_is_killed_leaves_nothing_behind(stack):
    owner = stack.enter_context(
        subprocess.Popen(
            [sys.executable, "-c", OWNER], cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
    )
    folder = Path(owner.stdout.readline().strip())
    processes = psutil.Process(owner.pid).children(recursive=True)

    def cgroups():
        return subprocess.run(
            ["find", "/sys/fs/cgroup", "-name", folder.name, "-prune"], capture_output=True, check=False
        ).stdout

    assert {"kubelet", "containerd", "sleep"} <= {process.name() for process in processes}
    assert cgroups()
    assert folder.name not in Path("/proc/mounts").read_text()

    owner.kill()

    eventually(lambda: not folder.exists())
    eventually(lambda: not any(it.is_running() and it.status() != psutil.STATUS_ZOMBIE for it in processes))
    assert not cgroups()
