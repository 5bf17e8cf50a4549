import json

import pytest

from lastcall import Policy, _core
from lastcall.library.policy import compiled
from lastcall.survey import outcome
from lastcall.survey.models import Job
from tests.support import recorded
from tests.support.recorded import BAD_IMAGE, FAILING, HEALTHY, STUCK
from tests.support.virtual import EPOCH

INDEX = "batch.kubernetes.io/job-completion-index"


def ending(recordings, spec, status, indexes=None):
    """Hours after the pods were recorded, with no controller to finish them."""
    objects = [
        {"kind": "Job", "metadata": {"name": "j", "uid": "j"}, "spec": {"completions": 1, **spec}, "status": status}
    ]
    for number, pod in enumerate(map(recorded.load, recordings)):
        pod["metadata"] |= {"name": f"p{number}", "labels": {INDEX: indexes[number]} if indexes else {}}
        objects.append(pod)
    survey = _core.Survey(compiled(Policy()), EPOCH + 36_000)
    survey.add(json.dumps(objects).encode())
    result = outcome.of_job(Job.all_in(survey)[0], survey.take_verdicts())
    return None if result is None else (result.outcome, result.reason)


def on_exit(action, *codes):
    rule = {"action": action, "onExitCodes": {"containerName": "main", "operator": "In", "values": codes}}
    return {"podFailurePolicy": {"rules": [rule]}}


SUCCESS, FAILURE = ("succeeded", "Completed"), ("failed", "ContainerFailed")
CASES = {
    "a sidecar lives on": ([STUCK], {}, {"active": 1}, SUCCESS),
    "a retry succeeded": ([FAILING, STUCK], {}, {}, SUCCESS),
    "more completions are due": ([STUCK, HEALTHY], {"completions": 2}, {}, None),
    "the Job has counted the pod already": ([STUCK], {"completions": 2}, {"succeeded": 1}, None),
    "a work queue has a worker left": ([STUCK, HEALTHY], {"completions": None}, {"active": 2}, None),
    "a work queue has a worker unseen": ([STUCK], {"completions": None}, {"active": 2}, None),
    "a work queue is done": ([STUCK, STUCK], {"completions": None}, {"active": 2}, SUCCESS),
    "it will retry": ([FAILING], {"backoffLimit": 1}, {}, None),
    "it has no retry left": ([FAILING], {"backoffLimit": 0}, {}, FAILURE),
    "its policy ignores the exit": ([FAILING], {"backoffLimit": 0, **on_exit("Ignore", 3)}, {}, None),
    "its policy fails on the exit": ([FAILING], on_exit("FailJob", 3), {}, FAILURE),
    "its policy is about another exit": ([FAILING], on_exit("FailJob", 4), {}, None),
    "each index has retries": ([FAILING], {"backoffLimit": 0, "backoffLimitPerIndex": 1}, {}, None),
    "the image may yet come": ([BAD_IMAGE], {"backoffLimit": 0}, {}, None),
    "its pods are gone": ([], {}, {"conditions": [{"type": "Complete", "status": "True"}]}, SUCCESS),
    "it ran out of time": (
        [HEALTHY],
        {},
        {"conditions": [{"type": "FailureTarget", "status": "True", "reason": "DeadlineExceeded"}]},
        ("failed", "DeadlineExceeded"),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_job_ends_only_when_its_outcome_is_certain(case):
    *job, expected = CASES[case]

    assert ending(*job) == expected


def test_an_index_that_succeeded_twice_counts_once():
    assert ending([STUCK, STUCK], {"completions": 2}, {}, "00") is None
    assert ending([STUCK, STUCK], {"completions": 2}, {}, "01") == SUCCESS
