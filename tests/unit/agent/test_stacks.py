"""A statement that waits for its stacks."""

import asyncio
import json
import threading
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from lastcall import _core
from lastcall.agent.stacks import StackQueue
from lastcall.agent.statements import Statements
from lastcall.runtime.clock import Clock
from lastcall.runtime.supervisor import cancel
from tests.support import recorded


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


@pytest.mark.parametrize(("is_recorded", "writes"), [(False, 1), (True, 0)])
async def test_stacks_that_are_read_once_a_pod_is_being_ended_do_not_replace_those_of_its_hang(is_recorded, writes):
    pod = json.loads((recorded.RELEASED / "hung.json").read_text())
    pod["status"]["conditions"] += [{"type": "lastcall/Finished", "status": "True", "reason": "Hung"}] * is_recorded
    store = _core.Store.for_agent(_core.Policy({}), 1)
    (feed := _core.Feed("pods", 0)).begin_watch()
    feed.feed(store, json.dumps({"type": "ADDED", "object": pod}).encode() + b"\n", (0, 0))
    client = SimpleNamespace(fetch=AsyncMock())
    statements = Statements(SimpleNamespace(store=store, is_live=True), client, Clock(), writes=True)
    running = asyncio.create_task(statements.run())

    statements.put(SimpleNamespace(pod=SimpleNamespace(**pod["metadata"]), kind="moved"), "no stacks", 0)
    await asyncio.sleep(0.1)
    await cancel(running)

    assert client.fetch.await_count == writes
