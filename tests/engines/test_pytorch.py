"""Real PyTorch gangs under the chart's own agent. -s prints what is said of each."""

import json

import pytest

from tests.engines.conftest import PROGRAMS
from tests.support import corpus
from tests.support.objects import ENABLED, holds, indexed, job, pods_of, warnings
from tests.support.release import Release
from tests.support.waiting import eventually

pytestmark = pytest.mark.timeout(func_only=True)  # The first fetches PyTorch, and builds the image.

TIMEOUT = 15


def at(function, mark):
    return f"in {function} {corpus.place(PROGRAMS / 'ddp.py', mark)}"


READING = at("Samples.__getitem__", "read")
WAITING = f"3 of 4 ranks wait {at('backward', 'backward')}. Rank 2 ("
HANGS = {
    "loader": (WAITING, f" is {READING}."),
    "workers": (WAITING, f" is {at('train', 'batch')}."),
    "skips": (WAITING, f" is {at('barrier', 'barrier')}."),
    "stopped": (WAITING, f" is stopped {at('at_the_third_step', 'stop')}."),
    "dead-peer": (at("init_process_group", "init"), "Rank 2 (dead-peer-2-"),
    "torchrun": (f"7 of 8 ranks wait {at('backward', 'backward')}. Rank 6 (", f" is {READING}."),
    "alike": (f"All 4 ranks wait {READING}, so none of them is the culprit.",),
}


@pytest.fixture(scope="module", autouse=True)
def release(cluster, helm, image):
    with Release(cluster, helm, agent={"enabled": True, "detectHangs": True, "stacks": True}) as release:
        yield release.have()


def train(api, machine, how):
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=8", "--standalone", "--local-addr=127.0.0.1"] * (
        how == "torchrun"
    )
    spec = machine.spec("main", "python", *launcher, machine.programs / "ddp.py", how, 3 * TIMEOUT)
    environment = {"MASTER_ADDR": f"{how}-0", "MASTER_PORT": "29500", "WORLD_SIZE": "4", "OMP_NUM_THREADS": "1"}
    spec["containers"][0]["env"] += [{"name": name, "value": value} for name, value in environment.items()]
    settings = {"idle-timeout": f"{TIMEOUT}s", "on-hang": "fail", "gang": "true"}
    settings |= {"output-timeout": f"{2 * TIMEOUT}s", "progress-pattern": "^step"} if how == "saves" else {}
    # At the rendezvous, rank 0 polls its own store all the time, and so is never idle.
    settings |= {"output-timeout": f"{TIMEOUT}s"} if how == "dead-peer" else {}
    metadata = {"name": how, "labels": ENABLED, "annotations": {f"lastcall/{it}": settings[it] for it in settings}}
    template = {"metadata": metadata, "spec": spec | {"restartPolicy": "Never"}}
    api.create("jobs", job(template, **indexed(1 if launcher else 4), backoffLimitPerIndex=0))


@pytest.mark.parametrize("how", ["saves", "evaluates", "starts-slowly"])
def test_ranks_may_wait_for_one_that_works(api, bare_machine, lastcall, how):
    train(api, bare_machine, how)

    assert lastcall("wait", f"job/{how}", "--fail-on-stuck").returncode == 0
    assert (warnings(api, "Hung"), api.list("incidents")) == ([], [])


@pytest.mark.parametrize("how", HANGS)
def test_a_hung_gang_is_ended_with_its_culprit(api, bare_machine, lastcall, how):
    train(api, bare_machine, how)

    assert lastcall("wait", f"job/{how}").returncode == 1
    (incident,) = eventually(lambda: json.loads(lastcall("history", "-ojson").stdout))
    print(lastcall("stacks", f"job/{how}").stdout, incident["message"])
    assert all(part in incident["message"] for part in HANGS[how])
    odd = [
        it["metadata"]["name"] for it in pods_of(api, how) if how == "torchrun" or f"{how}-2-" in it["metadata"]["name"]
    ]
    assert incident["culprits"] == ([] if how == "alike" else odd)
    assert not holds(api.get(f"jobs/{how}"), "Complete")


def test_of_ranks_that_crash_one_after_another_the_first_is_named(api, bare_machine, lastcall):
    train(api, bare_machine, "crashes")

    message = lastcall("wait", "job/crashes").stderr

    print(message)
    assert ("Pod crashes-2-" in message, "on node node was " in message, "first of 4" in message) == (True,) * 3
