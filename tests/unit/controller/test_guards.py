from types import SimpleNamespace

from lastcall.controller.guards import FailureBudget, RepairPace


def pod(uid, namespace="a"):
    return SimpleNamespace(namespace=namespace, uid=uid)


def test_no_minute_holds_more_than_the_limit():
    budget, spent = FailureBudget(), []
    for second in range(0, 200, 7):
        if not budget.wait(pod(second), 3, second):
            budget.spend(pod(second), second)
            spent.append(second)

    assert spent[:6] == [0, 7, 14, 63, 70, 77]
    assert budget.wait(pod(1, "b"), 3, 199) == 0


def test_a_pod_that_is_tried_again_counts_once():
    budget = FailureBudget()

    assert [budget.spend(pod("same"), second) for second in range(3)] == [True, False, False]
    assert budget.wait(pod("other"), 2, 3) == 0


def test_a_lower_limit_waits_for_as_many_to_age_as_it_takes():
    budget = FailureBudget()
    for second in range(5):
        budget.spend(pod(second), second)

    assert [budget.wait(pod("next"), limit, 10) for limit in (6, 5, 2, 0)] == [0, 50, 53, 60]


def test_a_pod_s_repairs_are_forgotten_in_time():
    pace = RepairPace()

    assert [pace.count(pod("u"), second) for second in (*range(10), 400)] == [0] * 8 + [1, 2, 0]
