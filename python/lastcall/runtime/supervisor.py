import asyncio
from collections.abc import Coroutine
from typing import Any, Self

from lastcall.errors import LastcallError


class Supervisor:
    """A daemon's background tasks. They are meant to run for ever, so the end of one is the end of all.

    Unlike a TaskGroup it leaves the others running until the block exits, for an orderly stop.
    """

    def __init__(self) -> None:
        self._tasks: list[asyncio.Task[object]] = []

    def start(self, name: str, work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        self._tasks.append(asyncio.create_task(work, name=name))
        return self._tasks[-1]

    async def run_until(self, stop: asyncio.Event) -> None:
        """Returns when `stop` is set. Raises if a task ends first."""
        stopping = self.start("stop", stop.wait())
        done, _ = await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done - {stopping}:
            error = None if task.cancelled() else task.exception()
            if isinstance(error, LastcallError):
                raise error
            raise RuntimeError(f"the background task {task.get_name()!r} ended") from error

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await cancel(*self._tasks)


async def cancel(*tasks: asyncio.Task[Any]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
