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
    return {name: [it.pid for it in scanner.processes(container, UID)] for name, container in (("a", A), ("b", B))}

scanner, seen = Scanner("/proc"), {}
child = spawn()
seen["on the host"] = look()
move(child, A)
seen["moved in"] = look()
(stale,) = scanner.processes(A, UID)
child.kill(), child.wait()
child = spawn()
move(child, B)
seen["stale signal sent"] = scanner.signal(stale, 9)
seen["reused"] = look()
time.sleep(6)
look(), look()
subprocess.run(["true"])
reads = scanner.reads
scanner.processes(A, UID)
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


HEADLESS = """
import ctypes, json, subprocess, sys, time
from pathlib import Path
from lastcall._core import Scanner

mounts = [line.split() for line in open("/proc/mounts")]
v1 = [path for _, path, kind, options, *_ in mounts if kind == "cgroup" and "pids" in options]
cgroup = Path((v1 or [path for _, path, kind, *_ in mounts if kind == "cgroup2"])[0], "podabcd", "c" * 64)
cgroup.mkdir(parents=True)
program = (
    "import ctypes, threading, time; input(); threading.Thread(target=time.sleep, args=[60]).start();"
    "ctypes.CDLL(None).pthread_exit(None)"
)
child = subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE)
(cgroup / "cgroup.procs").write_text(str(child.pid))
child.stdin.write(b"\\n"), child.stdin.flush()
while ") Z " not in Path(f"/proc/{child.pid}/stat").read_text():
    time.sleep(0.05)
scanner = Scanner("/proc")
sent = [scanner.signal(process, 9) for process in scanner.processes("c" * 64, "abcd")]
print(json.dumps([sent, sent and child.wait()]))
"""


def test_a_process_whose_first_thread_has_exited_is_found_and_signalled(cluster):
    output = cluster.host.run("unshare", "--pid", "--fork", "--mount-proc", sys.executable, "-c", HEADLESS)

    assert json.loads(output) == [[True], -9]
