"""`explain` and `audit` as whole processes, start-up included."""

import contextlib
import json
import statistics
import subprocess
import sys
from dataclasses import dataclass

import yaml

from benches.peers import models, rules
from benches.policy import fifty_rules
from benches.replay import Replay
from benches.timing import cpu_seconds
from tests.cluster import tools
from tests.support.replica import LASTCALL

# A child's peak memory starts from its parent's, so the parent has to be small.
_MEASURE = """
import os, sys
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(status, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=sys.stderr)
"""
_LOAD_YAML = "import sys, yaml; print(len(yaml.load(open(sys.argv[1], 'rb'), yaml.CSafeLoader)['items']))"


@dataclass
class Cost:
    cpu: float
    mebibytes: float


def run(output, *command):
    with output.open("w") as file:
        done = subprocess.run(
            [sys.executable, "-ISc", _MEASURE, *command], stdout=file, stderr=subprocess.PIPE, check=True
        )
    status, *cost = done.stderr.split()[-3:]
    assert status == b"0", done.stderr
    return Cost(*map(float, cost))


def explain(file, pods):
    cost = run(output := file.with_name("output"), LASTCALL, "explain", "-f", file, "-ojson", fifty_rules(file.parent))
    assert len(json.loads(output.read_bytes())) == pods
    return cost


def test_explain_on_json(stopwatch, workload, size, results, tmp_path):
    pods, few, file = size(40_000, 100), size(500, 20), tmp_path / "pods.json"
    file.write_bytes(workload.json_page(range(pods)))
    page, ours, theirs = workload.json_page(range(few)), [], []
    for _ in range(size(9, 1)):
        ours.append(explain(file, pods).cpu)
        theirs.append(cpu_seconds(lambda: [rules.judge(pod) for pod in models.typed(page)]))
    file.unlink()

    ours, theirs = stopwatch.record(ours) / pods * 1e6, statistics.median(theirs) / few * 1e6
    results.ratio(f"`explain -f` on {pods:,} pods, CPU a pod", ours, "the typed models", theirs, "µs", at_least=25)


def test_explain_on_yaml(stopwatch, workload, size, results, tmp_path):
    cycle = yaml.dump(json.loads(workload.json_page(range(20)))["items"], Dumper=yaml.CSafeDumper)
    copies, file = size(50 * 2**20 // len(cycle), 1), tmp_path / "pods.yaml"
    file.write_text(f"apiVersion: v1\nitems:\n{cycle * copies}kind: List\n")

    ours = explain(file, copies * 20)
    theirs = run(tmp_path / "count", sys.executable, "-c", _LOAD_YAML, file)
    assert int((tmp_path / "count").read_text()) == copies * 20
    stopwatch.record([ours.cpu])

    measure, peer = "`explain -f` on 50 MiB of YAML", "PyYAML's C loader alone"
    results.ratio(f"{measure}, CPU", ours.cpu, peer, theirs.cpu, "s", at_least=10)
    results.ratio(f"{measure}, memory", ours.mebibytes, peer, theirs.mebibytes, "MiB", at_least=5)
    file.unlink()


def test_audit(stopwatch, workload, size, results, tmp_path):
    """kubectl holds every pod as maps, so it is given a tenth of them, and its cost is multiplied by ten."""
    pods, output = size(150_000, 200), tmp_path / "output"

    def against_a_server(pods, *command):
        with contextlib.closing(Replay(workload, pods, tmp_path)) as server:
            server.call("release")
            return run(output, *command, f"--kubeconfig={server.kubeconfig}")

    ours = against_a_server(pods, LASTCALL, "audit", "-A", fifty_rules(tmp_path))
    stopwatch.record([ours.cpu])
    assert output.read_text() == f"Nothing is stuck among {pods:,} pods.\n"
    kubectl = next(it for folder in tools.kubernetes() if (it := folder / "kubectl").exists())
    theirs = against_a_server(pods // 10, kubectl, "get", "pods", "-A", "-ojson", f"--cache-dir={tmp_path}/cache")
    assert output.read_bytes().count(b'"kind": "Pod"') == pods // 10
    output.unlink()

    measure, peer = f"`audit -A` on {pods:,} pods", "`kubectl get pods -A -o json`"
    results.ratio(f"{measure}, CPU", ours.cpu, peer, theirs.cpu * 10, "s", at_least=10)
    results.ratio(f"{measure}, memory", ours.mebibytes, peer, theirs.mebibytes * 10, "MiB", at_least=10)
