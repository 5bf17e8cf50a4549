import asyncio
from collections import deque
from collections.abc import Hashable
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)


class WorkQueue(Generic[Key]):
    """Keys to work on. Repeats coalesce, so there are never more than there are distinct keys.

    One worker has a key at a time. A key added meanwhile comes round again when that worker is done.
    """

    def __init__(self) -> None:
        self._ready: deque[Key] = deque()
        self._available = asyncio.Semaphore(0)
        self._wanted: set[Key] = set()
        self._taken: set[Key] = set()
        self._later: dict[Key, asyncio.TimerHandle] = {}

    def __len__(self) -> int:
        return len(self._wanted)

    def add(self, key: Key) -> None:
        if timer := self._later.pop(key, None):
            timer.cancel()
        if key not in self._wanted:
            self._wanted.add(key)
            if key not in self._taken:
                self._offer(key)

    async def take(self) -> Key:
        await self._available.acquire()
        key = self._ready.popleft()
        self._wanted.remove(key)
        self._taken.add(key)
        return key

    def done(self, key: Key, again_after: float | None = None) -> None:
        self._taken.remove(key)
        if key in self._wanted:
            self._offer(key)
        elif again_after is not None:
            self._later[key] = asyncio.get_running_loop().call_later(again_after, self.add, key)

    def _offer(self, key: Key) -> None:
        self._ready.append(key)
        self._available.release()
