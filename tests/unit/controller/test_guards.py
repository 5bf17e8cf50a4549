from types import SimpleNamespace

from lastcall.controller.guards import FailureBudget, RepairPace


def pod(uid, namespace="a"):
    return SimpleNamespace(namespace=namespace, uid=uid)


def test_no_minute_holds_more_than_the_limit():
    budget, spent = FailureBudget(3), []
    for second in range(0, 200, 7):
        if not budget.wait(pod(second), second):
            budget.spend(pod(second), second)
            spent.append(second)

    assert spent[:6] == [0, 7, 14, 63, 70, 77]
    assert budget.wait(pod(1, "b"), 199) == 0


def test_a_pod_that_is_tried_again_counts_once():
    budget = FailureBudget(2)

    assert [budget.spend(pod("same"), second) for second in range(3)] == [True, False, False]
    assert budget.wait(pod("other"), 3) == 0


def test_a_pod_s_repairs_are_forgotten_in_time():
    pace = RepairPace()

    assert [pace.count(pod("u"), second) for second in (*range(10), 400)] == [0] * 8 + [1, 2, 0]
