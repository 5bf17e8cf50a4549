"""What the Python functions take, and what can be done with their results."""

import pickle
import subprocess
import sys
from datetime import timedelta

import pytest

import lastcall
from lastcall.kube.client import ApiError
from tests.support import policies, recorded


def through_pickle(value):
    return pickle.loads(pickle.dumps(value))


def test_results_and_policies_can_be_pickled():
    policy = lastcall.Policy.from_file(
        policies.SHIPPED / "recommended.yaml", drain=timedelta(seconds=1), sidecars="log-*"
    )
    saved = [it.read_bytes() for folder in (recorded.FOLDER, recorded.FINDINGS) for it in folder.glob("*.json")]
    result = lastcall.WaitResult("failed", "A", "B", "c", "Job", "d", [lastcall.Failure("p", "main", 3, False, "A")])

    def judged(policy):
        return [verdict for it in saved for verdict in lastcall.classify(it, policy=policy, now=recorded.LATER)]

    verdicts, rows = judged(policy), lastcall.audit(recorded.FINDINGS, policy=policy, now=recorded.LATER)
    assert any(it.rule for it in verdicts)
    assert through_pickle((policy, verdicts, rows, result)) == (policy, verdicts, rows, result)
    assert judged(through_pickle(policy)) == verdicts
    assert through_pickle(lastcall.UnreadablePodsError(["a", "b"], verdicts)).verdicts == verdicts
    assert through_pickle(ApiError(429, "busy", 2)).retry_after == 2


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (
            lambda: lastcall.audit([], policy="policy.yaml"),
            "policy must be a lastcall.Policy, such as Policy.from_file",
        ),
        (lambda: lastcall.classify([], policy={}), "policy must be"),
        (lambda: lastcall.wait("job/a", policy="policy.yaml"), "policy must be"),
        (lambda: lastcall.classify([], now="today"), "now must be a datetime"),
        (lambda: lastcall.audit(namespace=["a"]), "namespace must be text"),
        (lambda: lastcall.audit(selector={"a": "b"}), "selector must be text"),
        (lambda: lastcall.audit(client="https://127.0.0.1:1"), "client must be an ApiClient or a Configuration"),
        (lambda: lastcall.audit(installation="lastcall"), "NAMESPACE/NAME"),
        (lambda: lastcall.audit(policy=lastcall.Policy(), installation="a/b"), "either policy or installation"),
        (lambda: lastcall.wait(["job/a"]), "target must be text"),
        (lambda: lastcall.wait("job a b"), "one object"),
        (lambda: lastcall.wait("job/a", timeout=[1]), "timeout must be"),
        (lambda: lastcall.wait("job/a", log_tail=-1), "log_tail must be"),
        (lambda: lastcall.Policy(file="policy.yaml"), "use Policy.from_file"),
        (lambda: lastcall.Policy(sidecars=None), "sidecars must be a list"),
        (lambda: lastcall.Policy.from_file(None), "path must be"),
    ],
)
def test_a_wrong_argument_is_named(call, words):
    with pytest.raises(lastcall.InputError, match=words):
        call()


async def test_inside_an_event_loop_saved_objects_are_audited_and_a_blocking_wait_is_refused():
    rows = await lastcall.audit_async(recorded.FINDINGS, now=recorded.LATER)

    assert rows == lastcall.audit(recorded.FINDINGS, now=recorded.LATER) != []
    with pytest.raises(lastcall.LastcallError, match="wait_async"):
        lastcall.wait("job/a")


def test_nothing_imports_the_kubernetes_package_until_a_client_is_given():
    modules = "lastcall.cli, lastcall.controller.daemon, lastcall.agent.daemon, lastcall.library.waiter"
    script = f"import sys, {modules}; [*lastcall.cli.lastcall.commands.values()]; print(*sys.modules)"

    assert not {"kubernetes", "aiohttp_socks"} & set(
        subprocess.check_output([sys.executable, "-c", script], text=True).split()
    )
