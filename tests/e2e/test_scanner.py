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
        "reads when settled": 2,  # The count of forks, and the last PID.
        "zombie": {"a": [], "b": []},
    }


FORKS = """
import json, os, random, subprocess, sys
from pathlib import Path
from lastcall._core import Scanner

unified = next(line.split()[1] for line in open("/proc/mounts") if line.split()[2] == "cgroup2")
cgroup = Path(unified, "podabcd", "d" * 64)
cgroup.mkdir(parents=True)
THREADED = "import threading, time; threading.Thread(target=time.sleep, args=[60]).start(); print(flush=True)"

def start():
    child = subprocess.Popen(["sh", "-c", f'read go; exec "$0" -Sc "{THREADED}"', sys.executable], stdin=-1, stdout=-1)
    if random.random() < 0.5:
        scanner.containers()  # It is first seen on the host.
    (cgroup / "cgroup.procs").write_text(str(child.pid))
    child.stdin.close(), child.stdout.readline()
    children.append(child)

def end():
    if children:
        child = children.pop(random.randrange(len(children)))
        child.kill(), child.wait()

def wrap():
    Path("/proc/sys/kernel/ns_last_pid").write_text("1")

random.seed(7)
scanner, children, wrong = Scanner("/proc"), [], []
for step in range(150):
    random.choices([start, end, wrap], [8, 6, 1])[0]()
    found = sorted(it.pid for it in scanner.processes("d" * 64, "abcd"))
    if found != sorted(child.pid for child in children):
        wrong.append([step, found])
print(json.dumps(wrong))
"""


def test_look_ups_between_forks_find_each_process_and_no_thread(cluster):
    output = cluster.host.run("unshare", "--pid", "--fork", "--mount-proc", sys.executable, "-c", FORKS)

    assert json.loads(output) == []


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


FIRST_SCAN = """
import json, subprocess
from pathlib import Path
from lastcall._core import Scanner

root = Path("/sys/fs/cgroup")
hierarchies = [root] if (root / "cgroup.controllers").exists() else [root / "cpuacct", root / "pids"]
for place in ["a" * 64] * 20 + ["b" * 64, "b" * 64 + "/nested"]:
    child = subprocess.Popen(["sleep", "60"])
    for hierarchy in hierarchies:
        (hierarchy / "podef01" / place).mkdir(parents=True, exist_ok=True)
        (hierarchy / "podef01" / place / "cgroup.procs").write_text(str(child.pid))

scanners = Scanner("/proc"), Scanner("/proc", root)
print(json.dumps([(sorted(it.containers()), it.reads) for it in scanners]))
"""


def test_a_first_scan_finds_the_same_in_the_cgroups_own_lists_with_fewer_reads(cluster):
    output = cluster.host.run("unshare", "--pid", "--fork", "--mount-proc", sys.executable, "-c", FIRST_SCAN)

    (by_process, reads), (by_cgroup, fewer_reads) = json.loads(output)
    assert (by_cgroup, [len(pids) for *_, pids in by_cgroup]) == (by_process, [20, 2])
    assert reads - fewer_reads == 21
