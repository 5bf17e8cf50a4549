"""Real programs, hung and healthy, as pods. Python and Java are mounted from the machine into a busybox."""

import contextlib
import socket
import sys
import threading
from dataclasses import dataclass, field
from pathlib import Path

from tests.cluster.images import BUSYBOX
from tests.cluster.seal import NODE_ADDRESS
from tests.support.objects import IDLE, indexed, job, pod, shell

PROGRAMS = Path(__file__).parents[1] / "fixtures/corpus"
PYTHON = Path(sys.executable).resolve()
BLOCKED = "echo step; exec sleep 9999"
_THROTTLED = {"resources": {"limits": {"cpu": "100m"}, "requests": {"cpu": "1m"}}}
# The cases that spin would otherwise keep it from starting within its time-out.
_FAVOURED = {"resources": {"requests": {"cpu": "300m"}}}


@dataclass
class Case:
    containers: list
    reason: str | None = None
    """That of its statement. None is healthy."""
    evidence: str = ""
    ranks: int = 0
    spec: dict = field(default_factory=dict)

    def settings(self, timeout):
        """Those that are meant for it."""
        if self.reason in ("Silent", "NoProgress"):
            return {"output-timeout": timeout, "progress-pattern": "^step" if self.reason == "NoProgress" else None}
        return {"idle-timeout": timeout}


def mounted(*more):
    """The mounts and the pod's spec that let a busybox run this Python, and what else is in those folders."""
    folders = sorted(
        filter(lambda it: Path(it).exists(), {"/usr", "/lib", "/lib64", sys.base_prefix, str(PROGRAMS), *more})
    )
    volumes = [{"name": f"v{number}", "hostPath": {"path": it}} for number, it in enumerate(folders)]
    mounts = [{"name": f"v{number}", "mountPath": it, "readOnly": True} for number, it in enumerate(folders)]
    return [*mounts, {"name": "data", "mountPath": "/data"}], {"volumes": [*volumes, {"name": "data"}]}


def place(program, mark):
    """The line that ends in that comment, as the sentence has it."""
    (line,) = (number for number, it in enumerate(program.read_text().splitlines(), 1) if it.endswith(f"# {mark}"))
    return f"({program.name}:{line})"


def cases(java, download_port):
    python, (mounts, spec) = PYTHON, mounted(str(java.parents[1]))

    def running(command, reason=None, evidence="", others=(), **fields):
        main = {"name": "main", "image": BUSYBOX, "command": list(map(str, command)), "volumeMounts": mounts, **fields}
        return Case([main, *others], reason, evidence, spec=spec)

    def program(name, *arguments, **fields):
        return running([python, "-I", PROGRAMS / "programs.py", name], *arguments, **fields)

    probes = {
        "livenessProbe": {"httpGet": {"path": "/healthz", "port": 8080}, "periodSeconds": 2, "failureThreshold": 99},
        "readinessProbe": {
            "exec": {"command": ["sh", "-c", "head -c 1000000 /dev/urandom | md5sum"]},
            "periodSeconds": 2,
        },
    }
    chatter = f"while :; do echo sync; nc {NODE_ADDRESS} {download_port} | md5sum; done"
    source = [{"name": "NODE", "value": NODE_ADDRESS}, {"name": "PORT", "value": str(download_port)}]
    build = "echo step; while :; do head -c 2000000 /dev/urandom | md5sum >/dev/null; sleep 1; done"
    talks = 'while [ "$JOB_COMPLETION_INDEX" = 0 ]; do echo step; sleep 3; done; ' + BLOCKED
    return {
        "deadlock": program("deadlock", "Idle", "2 threads"),
        "blocked-read": program("blocked_read", "Idle", "127.0.0.1:5432"),
        "polls-for-a-file": Case([shell("main", "echo step; until [ -f /go ]; do sleep 1; done")], "Idle", "sh (S"),
        "polls-a-port": Case([shell("main", "echo step; until nc 127.0.0.1 9 2>/dev/null; do sleep 1; done")], "Idle"),
        "stopped": Case([shell("main", "sleep 9999 & echo step; kill -STOP $!; wait")], "Idle", "Stopped: "),
        "blocked-jvm": running([java, "-Xmx64m", PROGRAMS / "Blocked.java"], "Idle", "java (S, ", **_FAVOURED),
        "silent-spin": program("spin", "Silent", "(R)", **_THROTTLED),
        "heartbeats": program("heartbeats", "NoProgress", "^step", **_THROTTLED),
        "stuck-init": Case(
            [shell("main", "true")], "Idle", '"fetch"', spec={"initContainers": [shell("fetch", BLOCKED)]}
        ),
        "blocked-gang": Case([shell("main", BLOCKED)], "Idle", "sleep (S", ranks=2),
        "behind-probes": program("deadlock_behind_probes", "Idle", "3 threads", **probes),
        "behind-a-proxy": Case([shell("main", BLOCKED), shell("istio-proxy", chatter)], "Idle", "sleep (S"),
        "behind-an-exec": Case([shell("main", BLOCKED, **_THROTTLED)], "Idle", "Processes: sleep (S"),
        "computes": program("compute", **_THROTTLED),
        "logs-now-and-then": Case([shell("main", "while :; do echo step; sleep 9; done")]),
        "builds": Case([shell("main", build)]),
        "downloads": program("download", env=source),
        "writes-to-disk": program("write_to_disk"),
        "waits-on-a-sidecar": Case([shell("main", f"echo step; {IDLE}"), shell("db", "yes >/dev/null", **_THROTTLED)]),
        "logs-to-a-file": Case(
            [
                shell("main", "while :; do echo step >>/data/log; sleep 5; done", volumeMounts=mounts[-1:]),
                shell("shipper", "touch /data/log; exec tail -f /data/log", volumeMounts=mounts[-1:]),
            ],
            spec=spec,
        ),
        "one-rank-talks": Case([shell("main", talks)], ranks=2),
        "first-thread-exited": program("first_thread_exits", **_THROTTLED),
        "unreaped-children": program("unreaped_children"),
    }


def submit(api, name, case, settings):
    template = pod(name, *case.containers, annotations={"main": "main", "on-hang": "fail", **settings}, **case.spec)
    template["metadata"]["labels"] = template["metadata"]["labels"] | {"case": name}
    if not case.ranks:
        return api.create("pods", template)
    return api.create("jobs", job(template, backoffLimitPerIndex=0, **indexed(case.ranks)))


@contextlib.contextmanager
def slow_server():
    """Sends each caller 2 kB a second. Yields its port."""
    done = threading.Event()

    def serve(listener):
        callers = []
        while not done.wait(0.5):
            with contextlib.suppress(BlockingIOError):
                callers.append(listener.accept()[0])
            for caller in callers:
                with contextlib.suppress(OSError):
                    caller.send(bytes(1000), socket.MSG_DONTWAIT)
        for caller in callers:
            caller.close()

    with socket.create_server((NODE_ADDRESS, 0)) as listener:
        listener.setblocking(False)
        thread = threading.Thread(target=serve, args=[listener])
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            done.set()
            thread.join()
