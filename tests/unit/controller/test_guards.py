from lastcall.controller.guards import FailureBudget


def test_no_minute_holds_more_than_the_limit():
    budget, spent = FailureBudget(3), []
    for second in range(0, 200, 7):
        if not budget.wait("a", second):
            budget.spend("a", second)
            spent.append(second)

    assert spent[:6] == [0, 7, 14, 63, 70, 77]
    assert budget.wait("b", 199) == 0


def test_a_refused_write_is_refunded():
    budget = FailureBudget(1)
    budget.spend("a", 0)
    assert budget.wait("a", 10) == 50

    budget.refund("a")

    assert budget.wait("a", 10) == 0
