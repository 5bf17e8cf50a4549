"""Real processes in containers' cgroups. The sealed host takes them, and their cgroups, with it."""

import os
import re
from pathlib import Path

CONTAINER = re.compile(r"/pod([0-9a-f-]+)/([0-9a-f]{64})")


def start(pod, container, count):
    """The first is the parent of the others, as in a real container."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    hierarchies = [Path(it[1]) for it in mounts if it[2] in ("cgroup", "cgroup2") and "cpuset" not in it[3]]
    gate, opener = os.pipe()
    script = f"read go; {'sleep 3600 & ' * (count - 1)} wait"
    pid = os.posix_spawnp("busybox", ["sh", "-c", script], {}, file_actions=[(os.POSIX_SPAWN_DUP2, gate, 0)])
    for hierarchy in hierarchies:
        cgroup = hierarchy / f"kubepods/pod{pod}/{container}"
        cgroup.mkdir(parents=True, exist_ok=True)
        (cgroup / "cgroup.procs").write_text(str(pid))
    os.close(gate)
    os.close(opener)
