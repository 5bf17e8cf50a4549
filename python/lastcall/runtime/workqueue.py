import asyncio
from collections import Counter, deque
from typing import NamedTuple


class Key(NamedTuple):
    namespace: str
    uid: str


class WorkQueue:
    """Keys to work on. Repeats coalesce, so there are never more than there are distinct keys.

    Namespaces take turns, and none has more than `share` workers at a time. One worker has a key at a time. A key
    added meanwhile comes round again when that worker is done.
    """

    def __init__(self, share: int) -> None:
        self._share = share
        self._ready: dict[str, deque[Key]] = {}
        """In the order of their turns."""
        self._busy: Counter[str] = Counter()
        self._news = asyncio.Event()
        self._wanted: set[Key] = set()
        self._taken: set[Key] = set()
        self._later: dict[Key, asyncio.TimerHandle] = {}

    def __len__(self) -> int:
        """The keys that wait, for a worker or for their time."""
        return len(self._wanted) + len(self._later)

    def add(self, key: Key) -> None:
        if timer := self._later.pop(key, None):
            timer.cancel()
        if key not in self._wanted:
            self._wanted.add(key)
            if key not in self._taken:
                self._offer(key)

    def add_after(self, key: Key, seconds: float) -> None:
        """Unless it is due to come round anyway."""
        if key not in self._wanted and key not in self._later:
            self._later[key] = asyncio.get_running_loop().call_later(seconds, self.add, key)

    async def take(self) -> Key:
        while (namespace := next((it for it in self._ready if self._busy[it] < self._share), None)) is None:
            self._news.clear()
            await self._news.wait()
        keys = self._ready.pop(namespace)
        key = keys.popleft()
        if keys:
            self._ready[namespace] = keys
        self._wanted.remove(key)
        self._taken.add(key)
        self._busy[namespace] += 1
        return key

    def done(self, key: Key) -> None:
        self._taken.remove(key)
        self._busy -= Counter([key.namespace])
        self._news.set()
        if key in self._wanted:
            self._offer(key)

    def _offer(self, key: Key) -> None:
        self._ready.setdefault(key.namespace, deque()).append(key)
        self._news.set()
