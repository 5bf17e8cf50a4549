"""A statement that waits for its stacks."""

import asyncio
import threading
from types import SimpleNamespace

import pytest

from lastcall.agent.stacks import StackQueue
from lastcall.runtime.clock import Clock
from lastcall.runtime.supervisor import cancel


def statement(kind):
    return SimpleNamespace(pod=SimpleNamespace(uid="u"), kind=kind, details="bare", wants_stacks=kind != "not hung")


@pytest.mark.parametrize(("meanwhile", "written"), [("hung", [("hung", "read", 2)]), ("not hung", [])])
async def test_work_that_moves_while_its_stacks_are_read_is_not_stated_hung(meanwhile, written):
    begun, may_end, puts = threading.Event(), threading.Event(), []
    reader = SimpleNamespace(read=lambda _: begun.set() or (may_end.wait() and ("read", None)))
    queue = StackQueue(reader, SimpleNamespace(put=lambda it, *rest: puts.append((it.kind, *rest))), Clock())
    running = asyncio.create_task(queue.run())
    assert queue.takes(statement("hung"), 1)
    await asyncio.to_thread(begun.wait)

    assert queue.takes(statement(meanwhile), 2) == bool(written)
    may_end.set()
    await asyncio.sleep(0.2)
    await cancel(running)
    assert puts == written


def test_a_statement_waits_for_a_minute_at_most():
    times = iter([0, 59, 61])
    queue = StackQueue(None, None, Clock(steady=lambda: next(times)))
    assert [queue.takes(statement("hung"), 0) for _ in range(3)] == [True, True, False]
