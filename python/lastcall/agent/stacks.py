"""Holds a statement back until its pod's stacks have been read, so that they are there before anything is ended."""

import asyncio
import os
import shutil
from typing import NamedTuple

from lastcall import _core
from lastcall.agent.statements import Statements
from lastcall.runtime.clock import Clock
from lastcall.telemetry import log, metrics

_LONGEST_WAIT = 60.0


def py_spy() -> str | None:
    """Its wheel puts it beside lastcall's own program, which need not be on the path."""
    import sysconfig

    return shutil.which("py-spy", path=os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")]))


class _Waiting(NamedTuple):
    statement: _core.Statement
    made_at: float
    since: float


class StackQueue:
    """One pod at a time. It has at most one entry for each."""

    def __init__(self, reader: _core.StackReader, statements: Statements, clock: Clock) -> None:
        self._reader = reader
        self._statements = statements
        self._clock = clock
        self._waiting: dict[str, _Waiting] = {}
        self._has_waiting = asyncio.Event()
        self._log = log.Throttle(clock)

    def takes(self, statement: _core.Statement, made_at: float) -> bool:
        """False for one that is to be written as it is."""
        uid, now = statement.pod.uid, self._clock.steady()
        before = self._waiting.get(uid)
        if statement.kind == "still hung":
            return False
        if statement.kind == "moved" and before:
            return True
        since = before.since if before else now
        # A pod that refuses its stacks by now has those taken away that were read before.
        if (statement.wants_stacks or statement.kind == "moved") and now < since + _LONGEST_WAIT:
            self._waiting[uid] = _Waiting(statement, made_at, since)
            self._has_waiting.set()
            return True
        self._waiting.pop(uid, None)
        return False

    async def run(self) -> None:
        while True:
            await self._has_waiting.wait()
            if not self._waiting:
                self._has_waiting.clear()
                continue
            uid, first = min(self._waiting.items(), key=lambda it: (it[1].statement.kind != "hung", it[1].since))
            details, failure = await asyncio.to_thread(self._reader.read, first.statement)
            metrics.STACK_READS.labels("partial" if failure else "whole").inc()
            if failure:
                self._log.warning("cannot read a Python stack", pod=first.statement.pod, error=failure)
            # The work may have moved meanwhile, and taken the statement back.
            latest = self._waiting.get(uid)
            if latest and latest.statement.kind == first.statement.kind:
                del self._waiting[uid]
                if latest.statement.kind == "hung" or details != latest.statement.details:
                    self._statements.put(latest.statement, details, latest.made_at)
