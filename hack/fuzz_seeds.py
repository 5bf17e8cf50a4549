"""Writes what each fuzz target starts from into the folder that is given. A function here is named after its target."""

import json
import sys
from pathlib import Path

import yaml as pyyaml

from benches.protobuf import frame, page
from benches.workload import KINDS, shape
from lastcall import _core
from tests.cluster.cluster import running
from tests.support import series
from tests.support.distribution import ROOT

FIXTURES = ROOT / "tests/fixtures"


def files(folder, *patterns):
    return (file.read_bytes() for pattern in patterns for file in sorted(folder.glob(pattern)))


def compact(thing):
    return json.dumps(thing, separators=(",", ":")).encode()


def wire(workload):
    yield from files(FIXTURES, "wire/*")
    for n in range(len(workload.cycle)):
        yield from (workload.json_page([n]), workload.protobuf_page([n]), frame(b"ADDED", workload.pod("protobuf", n)))
        yield b'{"type":"ADDED","object":%b}\n' % workload.pod("json", n)
    for resource, kind in KINDS.items():
        thing = workload.listing(resource, 20)[1]("protobuf", 0)
        yield from (page(kind, [thing]), frame(b"ADDED", thing, kind))
    for case in map(json.loads, files(FIXTURES, "workloads/*.json")):
        yield b"\n".join(compact({"type": "ADDED", "object": it}) for it in case["items"])


def yaml(workload):
    for n in range(len(workload.cycle)):
        yield pyyaml.safe_dump(json.loads(workload.pod("json", n))).encode()
    yield b"- &a {x: !!str 1, y: [~, 2026-01-01 00:00:00]}\n- {<<: [*a], x: 2, x: 3}\n---\n[]"


def saved(workload):
    yield from map(
        compact,
        map(json.loads, files(FIXTURES, *(f"{it}/*.json" for it in ("findings", "released", "verdicts", "workloads")))),
    )
    yield from map(_core.yaml_to_json, files(FIXTURES, "released/incidents.yaml"))
    log = b"\n==== START logs for container c of pod %b/p ====\n{}\n==== END logs for container c of pod %b/p ====\n"
    yield b"".join(workload.json_page([0]) + log % (it, it) for it in (b"a", b"b")) + b"Cluster info dumped to stdout\n"


def statements(_):
    def details(*stacks):
        return compact({"version": 1, "containers": ["caa58a470ace"], "seconds": 5, "stacks": stacks, "unread": 1})

    def frames(function):
        files = ["stdlib/threading.py", "site-packages/torch/autograd.py", "train.py"]
        return [{"function": function, "file": file, "line": 3} for file in files]

    most, odd = ({"ranks": [0, 1], "frames": frames(it)} for it in ("backward", "load"))
    threads = {"ranks": [2], "stopped": True, "threads": [{"program": "java", "state": "T", "wait": "", "count": 2}]}
    yield from (b"\n".join([details(most)] * 3 + [details(*it)]) for it in ([odd], [most, threads]))


def signals(_):
    now, pod = int(series.NOW.timestamp()), series.running("p", requests={"nvidia.com/gpu": "1"}, idle_timeout="5m")
    labels = {"namespace": "ml", "pod": "p", "UUID": "GPU-0", "gpu": "0"}

    def answer(key, shape, **values):
        result = [{"metric": labels | {"signal": name}, key: shape(str(it))} for name, it in values.items()]
        return compact({"status": "success", "data": {"result": result}})

    def spell(**values):
        return answer("values", lambda it: [[at, it] for at in range(now - 720, now + 1, 60)], **values)

    for use in (0, 100):
        present = {"Scraped": 1, "Cpu": 0.001, "Traffic": 4, "MostUse": use, "LeastUse": use, "MemoryUse": 0, "Xid": 79}
        spells = [spell(Quiet=1), spell(Unused=1, Spinning=1, Power=200, Xid=79)] * 2
        yield b"\n".join([compact(pod), b'{a="b",c=~d}', answer("value", lambda it: [now, it], **present), *spells])


def node(_):
    yield b"file 4096\ntotal_dirty 0\n8:0 rbytes=1 wbytes=2\nTotal 3\n"
    for path in (
        "/kubepods/pod0a-1b/%b",
        "/a-pod0a_1b.slice/crio-%b.scope",
        "/a-pod0a.slice:cri-containerd:%b",
        "/../%b",
    ):
        yield b"1:cpu:/\n0::" + path.encode() % (b"a" * 64)
    yield from files(Path("/proc/self"), "stat", "status", "net/dev", "net/snmp", "net/snmp6", "net/tcp")
    yield b"2026-01-01T00:00:00Z stdout P a\n2026-01-01T00:00:00Z stdout F b\n"
    frames = [{"name": "wait", "filename": "/usr/lib/python3.11/threading.py", "line": 3}]
    yield compact([{"pid": 1, "thread_id": 1, "os_thread_id": 1, "thread_name": "MainThread", "frames": frames}])


def policy(_):
    return files(ROOT / "deploy/policies", "*.yaml")


if __name__ == "__main__":
    with running(with_node=False) as cluster:
        recorded = shape(cluster)
    for target in (wire, yaml, saved, statements, signals, node, policy):
        (folder := Path(sys.argv[1], target.__name__)).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(target(recorded)):
            (folder / f"seed-{number}").write_bytes(seed)
