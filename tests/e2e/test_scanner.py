"""The scanner's cache against the real kernel, in a PID namespace of the test's own."""

import json
import sys

SCRIPT = """
import json, subprocess, sys, time
from pathlib import Path
from lastcall._core import Scanner

unified = next(line.split()[1] for line in open("/proc/mounts") if line.split()[2] == "cgroup2")
A, B, UID = "a" * 64, "b" * 64, "abcd"

def move(child, container):
    cgroup = Path(unified, f"pod{UID}", container)
    cgroup.mkdir(parents=True, exist_ok=True)
    (cgroup / "cgroup.procs").write_text(str(child.pid))

def spawn():
    Path("/proc/sys/kernel/ns_last_pid").write_text("499")
    return subprocess.Popen(["sleep", "60"])

def look():
    return {name: [it.pid for it in scanner.members(container, UID)] for name, container in (("a", A), ("b", B))}

scanner, seen = Scanner("/proc"), {}
child = spawn()
seen["on the host"] = look()
move(child, A)
seen["moved in"] = look()
(stale,) = scanner.members(A, UID)
child.kill(), child.wait()
child = spawn()
move(child, B)
seen["stale signal sent"] = scanner.signal(stale, 9)
seen["reused"] = look()
time.sleep(6)
look(), look()
subprocess.run(["true"])
reads = scanner.reads
scanner.members(A, UID)
seen["reads when settled"] = scanner.reads - reads
child.kill()
time.sleep(0.2)
seen["zombie"] = look()
print(json.dumps(seen))
"""


def test_the_cache_follows_moves_and_reused_pids_and_then_reads_no_process_again(cluster):
    output = cluster.host.run("unshare", "--pid", "--fork", "--mount-proc", sys.executable, "-c", SCRIPT)

    assert json.loads(output) == {
        "on the host": {"a": [], "b": []},
        "moved in": {"a": [500], "b": []},
        "stale signal sent": False,
        "reused": {"a": [], "b": [500]},
        "reads when settled": 1,  # The count of forks.
        "zombie": {"a": [], "b": []},
    }
