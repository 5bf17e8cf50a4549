"""What the agent does when its tracer misbehaves, and in a dry run."""

import json

import pytest

from tests.support import corpus
from tests.support.objects import condition, holds, pod, shell
from tests.support.waiting import consistently, eventually

# Python itself opens a script with a call that a tracer may not make.
_SHEBANG = f"#!{corpus.PYTHON} -IScimport sys; exec(open(sys.argv[1]).read())\n"
_MISBEHAVES = """
import ctypes, json, os, resource, signal, socket, sys, time
libc, target = ctypes.CDLL(None, use_errno=True), int(sys.argv[-1])
def trace():
    if libc.ptrace(0x4206, target, 0, 0): raise OSError
tries = dict(signal=lambda: os.kill(target, 0), trace=trace, network=socket.socket, write=lambda: open({file!r}, "w"))
tries["memory"] = lambda: open(f"/proc/{{target}}/mem", "r+b")
done = [open("/proc/self/status").read().split("CapEff:")[1].split()[0], str(len(os.environ) > 1)]
for name, attempt in tries.items():
    try: attempt(); done.append(name)
    except OSError: pass
print(json.dumps([dict(frames=[dict(name=it, filename="/\\x1b[2J.py", line=1) for it in done])]))
"""


@pytest.fixture
def hung_python(api):
    mounts, spec = corpus.mounted()
    main = shell("main", f"exec {corpus.PYTHON} -IS {corpus.PROGRAMS}/programs.py deadlock", volumeMounts=mounts)
    api.create("pods", pod("hangs", main, annotations={"idle-timeout": "2s", "on-hang": "fail"}, **spec))


@pytest.fixture
def agent_with(api, start_agent, tmp_path):
    def agent_with(script):
        (tracer := tmp_path / "py-spy").write_text(_SHEBANG + script)
        tracer.chmod(0o755)
        agent = start_agent("--detect-hangs", "--stacks", wrapper=["env", f"PATH={tmp_path}"])
        stated = eventually(lambda: condition(api.get("pods/hangs"), "lastcall/HangDetails"), 90, agent.output)
        return agent, json.loads(stated["message"])["stacks"][0]

    return agent_with


def test_a_tracer_has_one_capability_and_can_only_read(hung_python, agent_with, tmp_path):
    _, stack = agent_with(_MISBEHAVES.format(file=str(tmp_path / "written")))
    assert [it["function"] for it in stack["frames"]] == [f"{1 << 19:016x}", "False"]
    assert stack["frames"][0]["file"] == r"/\u{1b}[2J.py"


@pytest.mark.parametrize(
    ("script", "why"),
    [("import time; time.sleep(999)", "took too long"), ("while True: print('[' * 999)", "found no frame")],
)
def test_a_tracer_that_hangs_or_floods_leaves_the_threads_states(hung_python, agent_with, api, script, why):
    agent, stack = agent_with(script)
    assert ("frames" in stack, sum(it["count"] for it in stack["threads"])) == (False, 2)
    assert why in agent.output()
    assert api.get("pods/hangs")["status"]["phase"] == "Running"


def test_a_dry_run_shows_which_hang_would_be_ended_and_no_controller_ends_it(hung_python, api, start, start_agent):
    start_agent("--detect-hangs", "--stacks", "--dry-run", "--state-hangs")
    trial, _ = start("--dry-run"), start().ready()
    assert "It is in deadlock.<locals>.take (programs.py:" in trial.wait_for("would finish pod", 60)["message"]
    consistently(lambda: not holds(api.get("pods/hangs"), "lastcall/Finished"), 4)
