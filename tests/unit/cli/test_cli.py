import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys

import pytest
import yaml

from lastcall.cli import lastcall, options
from tests.cluster.cluster import free_port
from tests.support import recorded
from tests.support.replica import LASTCALL, command
from tests.support.waiting import eventually

NOW = "--now=2026-12-25T10:57:30Z"
FAILING = recorded.FOLDER / "main-fails.json"


def test_the_table_puts_what_is_stuck_first_and_says_why_and_when():
    names = ("work-in-progress", "image-pull-backoff", "main-fails", "injected-proxy-first")
    pods = [recorded.load(name) for name in names]
    pods[-1]["metadata"]["labels"] = {"lastcall/enabled": "true"}
    saved = json.dumps(pods)

    lines = [" ".join(line.split()) for line in command("explain", "-f", "-", NOW, input=saved).stdout.splitlines()]

    unlabelled = ", if it had the label lastcall/enabled=true"
    assert lines[1] == "default injected-proxy-first succeeded Completed finish it now"
    assert lines[2].endswith("Outlived by: istio-proxy.")
    assert (
        lines[3] == f"default image-pull-backoff active Image for 7s fail it in 14m53s, as ImagePullFailed{unlabelled}"
    )
    assert lines[5].startswith("Next: Check the image's name")
    assert lines[6] == f"default main-fails failed ContainerFailed finish it in 5s, after the drain{unlabelled}"
    assert lines[8:] == [
        "default work-in-progress active - nothing",
        "",
        "4 pods: 2 active, 1 failed, 1 succeeded. 1 to finish now.",
    ]


@pytest.mark.parametrize(
    ("spec", "owner", "outlook", "total"),
    [
        ({}, "Job", "finish it now, if it had the label", "1 to finish now, but 1 not opted in"),
        ({"terminationGracePeriodSeconds": 3600}, "Job", "(TerminationGraceTooLong)", "0 to finish now"),
        ({}, "Workflow", "unless it names its sidecars", "0 to finish now"),
    ],
)
def test_the_table_says_what_keeps_lastcall_from_acting(spec, owner, outlook, total):
    pod = recorded.load("injected-proxy-first")
    pod["spec"] |= spec
    pod["metadata"]["ownerReferences"] = [{"apiVersion": "batch/v1", "kind": owner, "name": "o"}]

    _, row, *_, last = command("explain", "-f-", NOW, input=json.dumps(pod)).stdout.splitlines()

    assert outlook in row
    assert total in last


def test_a_job_s_manifest_points_to_audit():
    result = command("explain", "-f-", input="apiVersion: batch/v1\nkind: Job\nmetadata: {name: j}\n")

    assert (result.returncode, result.stdout) == (0, "No pods found.\n")
    assert "lastcall audit" in result.stderr


def test_flags_may_come_before_the_command():
    usual = command("explain", "-n", "default", "-f", FAILING, NOW, "-o", "yaml").stdout

    assert command("-n", "default", "-f", FAILING, NOW, "explain", "-o", "yaml").stdout == usual
    assert yaml.safe_load(usual) == json.loads(command("-Ao", "json", NOW, "explain", "-f", FAILING).stdout)
    assert command("-n", "run", "explain", "-f", FAILING).stdout == "No pods found.\n"
    assert command("version").stdout == command("--version").stdout != ""


def test_names_in_a_saved_file_stay_inert():
    pod = recorded.load("main-fails")
    pod["metadata"]["name"] = "x\x1b[2J; reboot"

    table = command("explain", "-f", "-", input=json.dumps(pod)).stdout

    assert "\x1b" not in table
    assert r"kubectl logs 'x\u{1b}[2J; reboot' -n default" in table


def test_an_odd_pod_is_named_after_the_others_are_shown():
    pod = recorded.load("main-fails")

    result = command("explain", "-f", "-", "-o", "json", input=json.dumps([{**pod, "status": 1}, pod]))

    assert (result.returncode, len(json.loads(result.stdout))) == (2, 1)
    assert result.stderr == "lastcall: standard input: pod default/main-fails: expected an object in status\n"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["explain", "-f", "absent.json"], "cannot read absent.json"),
        (["explain", "-f", __file__], "neither JSON nor YAML"),
        (["explain", "-f", FAILING, "--now", "2026-12-25"], "RFC 3339"),
        (["explain", "-f", FAILING, "--drain", "5"], "--drain"),
        (["explain", "-f", FAILING, "--sidecar", "["], "glob"),
        (["explain", "-f", FAILING, "other"], "no pod named other"),
        (["explain", "../secrets"], "not a valid name"),
        (["explain", "--kubeconfig", "absent"], "no kubeconfig at absent"),
        (["run", "--leader-elect-renew-deadline", "20s"], "--leader-elect-lease-duration must be more"),
        (["run", "--metrics-bind-address", "8080"], "HOST:PORT"),
        (["run", "--webhook-url", "ftp://user:secret@host"], "http or https"),
        (["run", "--webhook-url", "http://127.0.0.1/secret#typo"], "after the #"),
        (["run", "--webhook-url", "http://127.0.0.1", "--webhook-token-file", "absent"], "cannot read absent"),
        (["run", "-n", "a", "--exclude-namespace", "a"], "excludes every"),
        (["run", "--webhook-url", "http://127.0.0.1#namespaces=["], "must be globs"),
        (["wait", "deployment/web"], "one of these kinds: pod, job"),
        (["explain", "-f", FAILING, "job/other"], "no job named other"),
        (["explain", "-f", FAILING, "--watch"], "--watch cannot"),
        (["audit", "--as-group", "g"], "needs --as"),
        (["audit", "-f", FAILING, "-l", "a b"], "check -l"),
        (["ps", "--proc-root", "absent"], "--proc-root"),
    ],
)
def test_bad_usage_is_exit_2_and_one_line(arguments, words):
    result = command(*arguments)

    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert words in result.stderr
    assert "secret@" not in result.stderr


def write_kubeconfig(file, server, **user):
    config = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": server}}],
        "users": [{"name": "u", **user}],
    }
    file.write_text(json.dumps(config))
    return f"--kubeconfig={file}"


def test_a_malformed_kubeconfig_does_not_give_its_token_away(tmp_path):
    result = command("explain", write_kubeconfig(tmp_path / "config", "http://127.0.0.1:1", user="hunter2"))

    assert result.returncode == 2
    assert "malformed" in result.stderr
    assert "hunter2" not in result.stderr


def test_a_taken_port_and_an_absent_server_are_exit_1(tmp_path):
    kubeconfig = write_kubeconfig(tmp_path / "config", "http://127.0.0.1:1", user={"token": "t"})
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = command("run", kubeconfig, f"--metrics-bind-address=127.0.0.1:{taken.getsockname()[1]}")
    absent = command("explain", kubeconfig)

    assert [(it.returncode, "Traceback" in it.stderr) for it in (busy, absent)] == [(1, False), (1, False)]
    assert "--metrics-bind-address" in busy.stderr
    assert "cannot list pods at http://127.0.0.1:1" in absent.stderr


def test_a_closed_pipe_ends_it_quietly():
    reader, writer = os.pipe()
    os.close(reader)

    result = command(
        "explain", "-f", FAILING, "-o", "json", capture_output=False, stdout=writer, stderr=subprocess.PIPE
    )

    os.close(writer)
    assert result.stderr == ""


@pytest.mark.parametrize("closed", ["2>&-", "<&- >&- 2>&-"])
def test_a_daemon_with_closed_standard_streams_exits_0(tmp_path, stack, closed):
    port = free_port()
    flags = [write_kubeconfig(tmp_path / "config", "http://127.0.0.1:1", user={"token": "t"}), "--no-leader-elect"]
    flags += [f"--metrics-bind-address=127.0.0.1:{port}", "--health-probe-bind-address=0"]
    daemon = stack.enter_context(subprocess.Popen(["sh", "-c", f'exec "$@" {closed}', "sh", LASTCALL, "run", *flags]))
    stack.callback(daemon.kill)

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    eventually(listens)
    daemon.send_signal(signal.SIGTERM)

    assert daemon.wait(30) == 0


def test_a_list_flag_takes_commas_and_n_can_be_repeated():
    pods = [recorded.load("unknown-second-container") for _ in "abc"]
    for pod, namespace in zip(pods, "abc", strict=True):
        pod["metadata"]["namespace"] = namespace

    result = command("explain", "-f-", "-ojson", "-na", "-nb", "--sidecar=x,up*", input=json.dumps(pods))

    assert [(it["namespace"], it["action"]) for it in json.loads(result.stdout)] == [("a", "finish"), ("b", "finish")]


def test_the_events_in_one_file_count_for_the_pods_in_another(tmp_path):
    pod, event, *others = json.loads((recorded.VERDICTS / "second-pull-under-way.json").read_text())["items"]
    (tmp_path / "pod").write_text(json.dumps(pod)), (tmp_path / "events").write_text(json.dumps([event, *others]))

    alone, beside = (
        command("explain", "-f", tmp_path / "pod", *more).stdout for more in ([], ["-f", tmp_path / "events"])
    )

    assert "finish it now" in alone
    assert "fail it as ImagePullFailed, once the kubelet confirms" in beside


def test_explaining_a_file_does_not_import_the_client():
    script = "import sys, lastcall.cli; [*lastcall.cli.lastcall.commands.values()]"
    script += "; print({'aiohttp', 'asyncio', 'yaml'} & sys.modules.keys())"

    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize("name", ["run", "agent"])
def test_every_flag_of_a_daemon_has_a_variable(name):
    for option in lastcall.commands[name].params:
        assert option.envvar == f"LASTCALL_{option.name.upper()}"


def test_variables_carry_lists_and_flags_win(monkeypatch):
    variables = {"NAMESPACE": "a, b", "LEADER_ELECT": "false", "WEBHOOK_URL": "http://a/?x=1,2,http://b", "DRAIN": "9s"}
    for name, value in variables.items():
        monkeypatch.setenv(f"LASTCALL_{name}", value)

    values = lastcall.commands["run"].make_context("run", ["--drain=1m"]).params

    assert (values["namespace"], values["leader_elect"], values["drain"]) == (("a", "b"), False, 60)
    assert values["webhook_url"] == ("http://a/?x=1,2", "http://b")


def test_switches_can_be_spelled_as_in_go():
    flags = ["--leader-elect=false", "--dry-run=true", "--fail-fast=false"]

    values = lastcall.commands["run"].make_context("run", flags).params

    assert (values["leader_elect"], values["dry_run"], values["fail_fast"]) == (False, True, False)


def test_naming_kube_system_overrides_its_default_exclusion():
    with lastcall.commands["run"].make_context("run", ["-n", "kube-system"]) as context:
        assert [scope.namespace for scope in options.selection(context.params).scopes()] == ["kube-system"]


def test_ps_needs_only_cgroup_and_stat(tmp_path):
    for pid, path in ((7, f"/kubepods/podab-cd/{'a' * 64}"), (8, f"/../{'b' * 64}"), (9, "/init.scope")):
        (tmp_path / str(pid)).mkdir()
        (tmp_path / f"{pid}/cgroup").write_text(f"0::{path}\n")
        (tmp_path / f"{pid}/stat").write_text(f"{pid} (x) S {'1 ' * 49}")

    flags = ["--proc-root", tmp_path, "--container-logs-root", tmp_path, "--kubeconfig=absent"]
    still = {"cpu": 0, "podTraffic": None, "lastOutput": None}
    assert json.loads(command("ps", *flags, "-o", "json").stdout) == [
        {"containerID": "b" * 64, "podUID": None, "pids": [8]} | still,
        {"containerID": "a" * 64, "podUID": "ab-cd", "pids": [7]} | still,
    ]
    assert "ab-cd" in command("ps", *flags).stdout

    (tmp_path / f"report-x_batch_log-shipper-{'a' * 64}.log").touch()
    assert command("ps", *flags).stdout.splitlines()[2].split()[:2] == ["batch/report-x", "log-shipper"]


@pytest.mark.parametrize(("arguments", "code"), [(["agent"], 2), (["ps"], 2), (["audit", "-f", str(FAILING)], 0)])
def test_off_linux_only_the_commands_for_a_node_refuse(arguments, code):
    script = (
        "import sys, lastcall.cli, lastcall.controller.daemon, lastcall.library.waiter; from lastcall import _core;"
        "del _core.Scanner, _core.Process, _core.Detector; sys.platform = 'darwin'; lastcall.cli.main()"
    )

    result = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=False)

    assert (result.returncode, "only on Linux" in result.stderr) == (code, bool(code)), result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "https://hooks.example/services/T0/S3CR3T"],
        ["run", "--webhook-url=", "hooks.example/services/T0/S3CR3T"],
        ["https://user:S3CR3T@hooks.example/S3CR3T?key=S3CR3T"],
        ["explain", "https://hooks.example/S3CR3T"],
        ["run", "--log-tail", "https://hooks.example/S3CR3T"],
        ["run", "--webhook-url=http://127.0.0.1:1", "--webhook-token-file=S3CR3T"],
        ["audit", "--kubeconfig", "users: [{user: {token: S3CR3T}}]"],
    ],
)
def test_a_secret_in_the_wrong_place_is_not_echoed(arguments):
    result = command(*arguments)

    assert (result.returncode, "S3CR3T" in result.stdout + result.stderr) == (2, False), result.stderr


def test_a_daemon_loads_no_other_command_and_no_public_function():
    script = "import sys, lastcall.cli as cli; cli.lastcall.make_context('', ['agent']); cli.lastcall.commands['agent']"
    output = subprocess.check_output([sys.executable, "-c", f"{script}; print(*sys.modules)"], text=True)

    loaded = [it for it in output.split() if it.startswith(("lastcall.cli.commands.", "lastcall.library.audit"))]
    assert loaded == ["lastcall.cli.commands.agent"]


def test_every_file_of_commands_is_one_and_every_public_name_is_there():
    package = sys.modules["lastcall"]
    files = [it.name for it in pkgutil.iter_modules(sys.modules["lastcall.cli.commands"].__path__)]

    assert sorted(it.name for it in lastcall.commands.values()) == files
    assert [it for it in package.__all__ if not hasattr(package, it)] == []
