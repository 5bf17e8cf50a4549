"""The agent, inside the cluster's PID namespace, beside the real kubelet."""

import json
import signal
from datetime import datetime

import pytest

from tests.support import policies
from tests.support.objects import (
    HIDDEN_WORKER,
    IDLE,
    MAIN,
    condition,
    holds,
    pod,
    shell,
    sidecar,
    status_of,
    torn_down,
)
from tests.support.replica import LASTCALL, command
from tests.support.waiting import consistently, eventually

WORK = shell("main", "sleep 2")


def log(api, name, container, **query):
    return api.raw("GET", f"pods/{name}/log", container=container, **query).decode().split()


def ready(api, name):
    eventually(lambda: holds(api.get(f"pods/{name}"), "Ready"), 60)
    return api.get(f"pods/{name}")


def logged_at(agent, text):
    return next(datetime.fromisoformat(line.split()[0]) for line in agent.output().splitlines() if text in line)


def processes(cluster, of):
    """The pod's containers, by ID."""
    listed = json.loads(cluster.host.run(LASTCALL, "ps", "-o", "json"))
    return {it["containerID"]: it["pids"] for it in listed if it["podUID"] == of["metadata"]["uid"]}


def container_id(of, name):
    return status_of(of, name)["containerID"].partition("://")[2]


@pytest.mark.parametrize("shared", [False, True], ids=["own PIDs", "shareProcessNamespace"])
def test_a_hidden_worker_flushes_and_its_neighbour_is_untouched(cluster, api, start, start_agent, shared):
    start(), start_agent()
    api.create("pods", pod("neighbour", sidecar("main"), shell("proxy", HIDDEN_WORKER), annotations=MAIN))
    neighbour = ready(api, "neighbour")
    before = processes(cluster, neighbour)
    spec = {"terminationGracePeriodSeconds": 120, "shareProcessNamespace": shared}
    api.create("pods", pod("stuck", WORK, shell("proxy", HIDDEN_WORKER), annotations=MAIN, **spec))

    assert torn_down(api, "stuck")["status"]["phase"] == "Succeeded"

    assert "flushed" in log(api, "stuck", "proxy")
    assert len(before[container_id(neighbour, "proxy")]) == 3
    assert processes(cluster, neighbour) == before


def test_no_signal_gets_ahead_of_a_kubelet_that_is_late_to_hear(cluster, api, start, start_agent, stack):
    """As it is after an outage. It would take the signal's exit code for the outcome."""
    agent = start_agent()
    api.create("pods", pod("stuck", WORK, shell("proxy", "sleep 9999; exit 1"), annotations=MAIN))
    eventually(lambda: "terminated" in status_of(api.get("pods/stuck"), "main")["state"], 60)
    stack.callback(cluster.node.kubelet.send, signal.SIGCONT)
    cluster.node.kubelet.send(signal.SIGSTOP)

    replica = start()
    replica.wait_for("finished pod")
    consistently(lambda: "container=proxy" not in agent.output(), 3)
    cluster.node.kubelet.send(signal.SIGCONT)

    assert torn_down(api, "stuck")["status"]["phase"] == "Succeeded"


def test_pid_1_gets_one_signal_and_a_native_sidecar_none_of_ours(api, start, start_agent):
    start()
    agent = start_agent()
    counting = shell("proxy", f'trap "echo term" TERM; {IDLE}')
    spec = {"initContainers": [sidecar("native", restartPolicy="Always")], "terminationGracePeriodSeconds": 4}
    api.create("pods", pod("stuck", WORK, counting, annotations=MAIN, **spec))

    torn_down(api, "stuck")

    assert log(api, "stuck", "proxy").count("term") == 1
    assert "container=proxy" in agent.output()
    assert "container=native" not in agent.output()


def test_the_flush_that_pid_1_sets_off_is_not_cut_short(api, start, start_agent):
    start()
    flushing = shell("proxy", f'trap "echo flushing; sleep 8 && echo flushed; exit" TERM; {IDLE}')
    api.create("pods", pod("stuck", WORK, flushing, annotations=MAIN, terminationGracePeriodSeconds=30))
    eventually(lambda: holds(api.get("pods/stuck"), "lastcall/Finished") and "flushing" in log(api, "stuck", "proxy"))

    agent = start_agent()

    torn_down(api, "stuck")

    assert "signalled the container" in agent.output()
    assert "flushed" in log(api, "stuck", "proxy")


@pytest.mark.parametrize("kind", ["exec", "exec beside a probe", "sleep"])
def test_a_pre_stop_hook_completes_before_any_signal(cluster, api, start, start_agent, kind):
    if kind == "sleep" and int(cluster.api.get("/version")["minor"].rstrip("+")) < 30:
        pytest.skip("this version of Kubernetes has no sleep hooks")
    start()
    agent = start_agent()
    hook = {"exec": {"command": ["sh", "-c", "sleep 3 && echo hooked >/proc/1/fd/1"]}}
    fields = {"lifecycle": {"preStop": {"sleep": {"seconds": 3}} if kind == "sleep" else hook}}
    if "probe" in kind:
        fields["readinessProbe"] = {"exec": {"command": ["sleep", "0.3"]}, "periodSeconds": 1}
    api.create(
        "pods",
        pod(
            "stuck", WORK, shell("proxy", HIDDEN_WORKER, **fields), annotations=MAIN, terminationGracePeriodSeconds=120
        ),
    )

    finished = torn_down(api, "stuck")

    recorded = datetime.fromisoformat(json.loads(finished["metadata"]["annotations"]["lastcall/verdict"])["at"])
    assert (logged_at(agent, "signalled the container") - recorded).total_seconds() >= 3
    assert log(api, "stuck", "proxy") == ["hooked"] * (kind != "sleep") + ["flushed", "done"]


def test_a_forking_sidecar_that_ignores_the_signal_is_killed_at_its_deadline(cluster, api, start, start_agent):
    """By signal and with no leader left, so that neither the kubelet nor a fallback can do it instead."""
    replica, agent = start("--finish-by=signal"), start_agent()
    forking = shell("proxy", 'trap "" TERM; while :; do sleep 9999 & sleep 0.05; done')
    api.create(
        "pods",
        pod("stuck", WORK, forking, annotations=MAIN, terminationGracePeriodSeconds=3, shareProcessNamespace=True),
    )
    replica.wait_for("finished pod", 60)
    replica.stop()

    finished = torn_down(api, "stuck")

    assert status_of(finished, "proxy")["state"]["terminated"]["exitCode"] == 137
    assert "sleep (root, sleeping" in agent.output()
    assert container_id(finished, "proxy") not in processes(cluster, finished)
    assert (logged_at(agent, "killing") - logged_at(agent, "signalled the container")).total_seconds() > 2.5


def test_finishing_by_signal_leaves_the_phase_to_the_kubelet(api, start, start_agent, proxy):
    start("--finish-by=signal", via=proxy), start_agent()
    api.create(
        "pods", pod("stuck", WORK, shell("proxy", HIDDEN_WORKER), annotations=MAIN, terminationGracePeriodSeconds=120)
    )

    finished = torn_down(api, "stuck")

    assert finished["status"]["phase"] == "Succeeded"
    assert log(api, "stuck", "proxy") == ["flushed", "done"]
    assert "phase" not in json.loads(next(it.body for it in proxy.writes() if it.is_pod_write))["status"]


def test_finishing_by_signal_falls_back_when_no_agent_runs(api, start):
    replica = start()
    api.create(
        "pods",
        pod("stuck", WORK, sidecar(), annotations={**MAIN, "finish-by": "signal"}, terminationGracePeriodSeconds=3),
    )

    finished = torn_down(api, "stuck")

    assert finished["status"]["phase"] == "Succeeded"
    assert condition(finished, "lastcall/Signalled")["reason"] == "FinishedByPhase"
    assert replica.metric("signal_fallbacks_total") == 1


@pytest.mark.parametrize("policy", ["Always", "OnFailure"])
def test_a_restart_replaces_one_container_once(cluster, api, start_agent, policy):
    """The container exits 0 when signalled, which under OnFailure would pass for finished work."""
    agent = start_agent()
    api.create(
        "pods",
        pod("ill", shell("main", HIDDEN_WORKER), sidecar(), restartPolicy=policy, terminationGracePeriodSeconds=120),
    )
    before = ready(api, "ill")
    others = {key: pids for key, pids in processes(cluster, before).items() if key != container_id(before, "main")}

    result = command(
        "restart", "ill", "-c", "main", "-n", api.namespace, "--wait=40s", f"--kubeconfig={cluster.kubeconfig}"
    )
    assert result.returncode == 0, result.stderr
    agent.stop()
    start_agent()

    consistently(lambda: status_of(api.get("pods/ill"), "main")["restartCount"] == 1, 2)
    after = api.get("pods/ill")
    assert "running" in status_of(after, "main")["state"]
    assert "flushed" in log(api, "ill", "main", previous="true")
    assert after["status"]["podIP"] == before["status"]["podIP"]
    assert len(others) == 2, "the sidecar and the sandbox"
    assert others.items() <= processes(cluster, after).items()


def test_a_forged_status_reaches_neither_another_pod_nor_the_sandbox(cluster, api, start_agent):
    agent = start_agent()
    api.create("pods", pod("victim", sidecar("main")))
    api.create("pods", pod("forger", sidecar("a"), sidecar("b"), restartPolicy="Always"))
    victim, forger = ready(api, "victim"), ready(api, "forger")
    before = processes(cluster, victim), processes(cluster, forger)
    (sandbox,) = before[1].keys() - {container_id(forger, "a"), container_id(forger, "b")}
    aims = {"a": f"containerd://{container_id(victim, 'main')}", "b": f"containerd://{sandbox}"}

    statuses = [status_of(forger, name) | {"containerID": aim} for name, aim in aims.items()]
    requests = {f"restart.lastcall/{name}": aim for name, aim in aims.items()}
    api.patch("pods/forger/status", {"metadata": {"annotations": requests}, "status": {"containerStatuses": statuses}})

    eventually(
        lambda: "no process is in that container" in agent.output() and "the pod's sandbox" in agent.output(),
        30,
        agent.output,
    )
    assert (processes(cluster, victim), processes(cluster, forger)) == before


def test_a_dry_run_signals_nothing_and_ps_describes_the_processes(cluster, api, start_agent):
    agent = start_agent("--dry-run")
    api.create("pods", pod("ill", sidecar("main"), restartPolicy="Always"))
    ill = ready(api, "ill")
    before = processes(cluster, ill)

    assert (
        command("restart", "ill", "-c", "main", "-n", api.namespace, f"--kubeconfig={cluster.kubeconfig}").returncode
        == 0
    )

    eventually(lambda: "would stop the container" in agent.output())
    assert processes(cluster, ill) == before
    table = cluster.host.run(LASTCALL, "ps")
    assert all(
        text in table for text in (f"{api.namespace}/{ill['metadata']['name']} ", " main ", "sleep 9999", "sleeping")
    )
    # In the agent's pod there are no logs to go by, but there is the API server.
    flags = [
        "--container-logs-root=/absent",
        f"--kubeconfig={cluster.kubeconfig}",
        f"--node-name={ill['spec']['nodeName']}",
    ]
    listed = json.loads(cluster.host.run(LASTCALL, "ps", "-o", "json", *flags))
    assert (api.namespace, "main") in {(it.get("namespace"), it.get("container")) for it in listed}


@pytest.mark.parametrize(
    ("wrapper", "complaint"),
    [
        (["setpriv", "--bounding-set=-kill", "--inh-caps=-kill"], "without CAP_KILL"),
        (["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"], "not in the host's PID namespace"),
    ],
)
def test_it_says_what_it_lacks(start_agent, wrapper, complaint):
    assert complaint in start_agent(wrapper=wrapper).output()
    assert "ERROR" not in start_agent().output()


def test_it_refuses_the_proc_of_another_pid_namespace(cluster):
    agent = cluster.host.start("unshare", "--pid", "--fork", LASTCALL, "agent", f"--kubeconfig={cluster.kubeconfig}")

    assert agent.wait() == 1
    assert "another PID namespace" in agent.output()


def test_it_serves_a_namespace_that_has_opted_in(cluster, api, start_agent, lastcall):
    start_agent(f"--namespace-selector=batch={api.namespace}")
    api.create("pods", pod("plain", sidecar("main"), labels={}, restartPolicy="Always"))
    ready(api, "plain")
    assert lastcall("restart", "plain", "-c", "main", "--wait=2s").returncode == 1

    policies.label(cluster, api, batch=api.namespace)

    eventually(lambda: status_of(api.get("pods/plain"), "main")["restartCount"] == 1)


def test_ps_shows_each_container_s_activity(cluster, api):
    api.create("pods", pod("mixed", shell("busy", "yes >/dev/null"), shell("talks", f"echo hello; {IDLE}")))
    mixed = ready(api, "mixed")

    listed = {it["containerID"]: it for it in json.loads(cluster.host.run(LASTCALL, "ps", "-ojson", "--interval=2s"))}

    busy, talks = (listed[container_id(mixed, name)] for name in ("busy", "talks"))
    assert busy["cpu"] > talks["cpu"] == 0
    assert (busy["lastOutput"], talks["lastOutput"] >= mixed["metadata"]["creationTimestamp"]) == (None, True)
