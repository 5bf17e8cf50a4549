"""Seals a cluster off in its own network, mount, PID and cgroup namespaces. Needs root.

This process stays outside. It outlives the namespaces, however they end, to remove their cgroups.
"""

import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

NODE_ADDRESS = "10.244.0.1"
POD_NETWORK = "10.244.0.0/16"
API_SERVICE_ADDRESS = "10.96.0.1"

# The kubelet sets these, and they belong to the whole machine.
_MACHINE_WIDE = (
    "vm/overcommit_memory",
    "vm/panic_on_oom",
    "kernel/panic",
    "kernel/panic_on_oops",
    "kernel/keys/root_maxkeys",
    "kernel/keys/root_maxbytes",
)
_CGROUPS = Path("/sys/fs/cgroup")


def _run(*command):
    subprocess.run(command, check=True)


def _is_unified():
    return (_CGROUPS / "cgroup.controllers").exists()


def _cgroup_mounts():
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    return [(Path(path), kind, options) for _, path, kind, options, *_ in mounts if kind in ("cgroup", "cgroup2")]


def _cgroups_for(name):
    """A new cgroup in each hierarchy."""
    if _is_unified():
        return [_CGROUPS / name]  # A cgroup with processes in it, as ours has, cannot hand controllers down.
    cgroups = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        for mount, kind, options in _cgroup_mounts():
            if set(controllers.split(",")) <= set(options.split(",")) if controllers else kind == "cgroup2":
                cgroups.append(mount / own.lstrip("/") / name)
                break
    return cgroups


def _hand_controllers_down():
    for controller in (_CGROUPS / "cgroup.controllers").read_text().split():
        (_CGROUPS / "cgroup.subtree_control").write_text(f"+{controller}")


def _create(cgroup):
    cgroup.mkdir()
    for setting in ("cpuset.cpus", "cpuset.mems"):
        if not _is_unified() and (cgroup / setting).exists():
            (cgroup / setting).write_text((cgroup.parent / setting).read_text())


def _remove(cgroup):
    for _ in range(100):
        try:
            for folder, _, _ in os.walk(cgroup, topdown=False):
                Path(folder).rmdir()
            return
        except OSError:
            time.sleep(0.1)  # Killed processes take a moment to leave.


def outside(name, command):
    cgroups = _cgroups_for(name)
    # Only PID 1 joins them. In cgroup v2, a process left behind would keep the controllers from being handed down.
    joins = "".join(f"echo 0 >{shlex.quote(str(cgroup))}/cgroup.procs && " for cgroup in cgroups)
    join = ["sh", "-c", joins + 'exec unshare --cgroup "$@"', "sh"]
    try:
        if _is_unified():
            _hand_controllers_down()  # systemd enables only those that its own units use.
        for cgroup in cgroups:
            _create(cgroup)
        unshare = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        subprocess.run([*unshare, *join, sys.executable, "-I", __file__, "inside", *command], check=False)
    finally:
        for cgroup in cgroups:
            _remove(cgroup)


def inside(command):
    _run("mount", "--make-rprivate", "/")
    for path in ("/run", "/var/lib", "/var/log"):
        _run("mount", "-t", "tmpfs", "tmpfs", path)
    # Mounted afresh in the cgroup namespace, a hierarchy shows only the cluster's own part.
    for path, kind, options in _cgroup_mounts():
        _run("umount", "--lazy", path)
        _run("mount", "-t", kind, "-o", options, kind, path)
    if _is_unified():
        (_CGROUPS / "init").mkdir()
        (_CGROUPS / "init/cgroup.procs").write_text("0")
        _hand_controllers_down()
    for setting in filter(Path.exists, (Path("/proc/sys", key) for key in _MACHINE_WIDE)):
        copy = Path("/run", setting.name)
        copy.write_text(setting.read_text())
        _run("mount", "--bind", copy, setting)
    _run("mount", "--make-rshared", "/")
    for change in (
        "link set lo up",
        "link add cni0 type bridge",
        # Left alone, a bridge's address changes as pods come and go, which cuts the other pods off for a while.
        "link set cni0 address 02:00:00:00:00:01",
        f"address add {NODE_ADDRESS}/16 dev cni0",
        "link set cni0 up",
        # Pods then reach the `kubernetes` Service with no kube-proxy.
        f"address add {API_SERVICE_ADDRESS}/32 dev lo",
    ):
        _run("busybox", "ip", *change.split())
    os.execv(command[0], command)


if __name__ == "__main__":
    if sys.argv[1] == "inside":
        inside(sys.argv[2:])
    else:
        outside(sys.argv[1], sys.argv[2:])
