"""The election's state machine on virtual time, among lost and late messages, freezes and tampering."""

import heapq
import itertools
import random
from dataclasses import replace
from functools import partial

from lastcall.election.machine import Election

HORIZON = 90.0


class Simulation:
    def __init__(self, seed, timings):
        self.random = random.Random(seed)
        self.timings = timings
        self.now = 0.0
        self.record, self.version = None, 0
        self.leaders = set()
        self.overlap = False
        self._events = []
        self._order = itertools.count()
        self._loss = self.random.choice([0, 0.05, 0.3])
        self.replicas = [Replica(self) for _ in range(3)]
        for _ in range(self.random.randint(1, 8)):
            self.after(self.random.uniform(0, HORIZON), self._fault)

    def run(self):
        """Two spells of acting can only come to overlap where one begins, and that is always at an event."""
        while self._events and self.now < HORIZON:
            self.now, _, action = heapq.heappop(self._events)
            action()
            acting = [it.election.identity for it in self.replicas if it.election.allowance(it.clock()) > 0]
            self.leaders.update(acting)
            self.overlap |= len(acting) > 1
        return self

    def after(self, delay, action):
        heapq.heappush(self._events, (self.now + delay, next(self._order), action))

    def carry(self, replica, message):
        if self.now >= replica.cut_until and self.random.random() >= self._loss:
            self.after(self.random.uniform(0, 20 if self.random.random() < 0.03 else 0.05), message)

    def store(self, record):
        self.record, self.version = record, self.version + 1
        for replica in self.replicas:
            self.carry(replica, partial(replica.when_awake, partial(replica.see, record, self.version)))

    def _fault(self):
        leading = [it for it in self.replicas if it.election.renewed_at is not None]
        victim, span = self.random.choice(leading * 3 + self.replicas), self.random.uniform(0, 30)
        match self.random.choice(["freeze", "cut", "cut", "crash", "stop", "delete", "clear", "shorten"]):
            case "freeze":
                victim.frozen_until = self.now + span
            case "cut":
                victim.cut_until = self.now + span
            case "crash":
                victim.exit()
            case "stop":
                victim.release()
            case "delete":
                self.store(None)
            # Both edits together would be a forged release, which no elector can tell from a real one.
            case "clear" if self.record and self.record.duration != 1:
                self.store(replace(self.record, holder=""))
            case "shorten" if self.record and self.record.holder:
                self.store(replace(self.record, duration=1))


class Replica:
    """Does what the Elector does, with callbacks for its I/O."""

    def __init__(self, world):
        self.world = world
        self.election = Election(f"replica-{world.random.random()}", world.timings)
        self.frozen_until = self.cut_until = 0.0
        self._rate, self._offset = world.random.uniform(0.98, 1.02), world.random.uniform(0, 1e6)
        self._version, self._heard_at, self._turn, self._busy = -1, float("-inf"), 0, False
        self._wake_in(world.random.uniform(0, 2))

    def clock(self):
        return self._offset + self.world.now * self._rate

    def when_awake(self, action):
        if self.world.now < self.frozen_until:
            self.world.after(self.frozen_until - self.world.now + self.world.random.uniform(0, 0.01), action)
        else:
            action()

    def see(self, record, version):
        if version > self._version:
            self._version, self._heard_at = version, self.clock()
            self.election.observe(record, self.clock())
            if not self._busy:
                self._wake_in(0)

    def exit(self):
        if self in self.world.replicas:
            self._busy, self._turn = True, -1
            self.world.replicas[self.world.replicas.index(self)] = Replica(self.world)

    def release(self):
        if record := self.election.resign(self.clock(), str(self.clock())):
            self.world.carry(self, partial(self._serve, record, self._version, False, None))
        self.exit()

    def _wake_in(self, seconds):
        """Supersedes the earlier wake-up, and abandons any request under way."""
        self._turn += 1
        self.world.after(seconds / self._rate + 1e-6, partial(self.when_awake, partial(self._step, self._turn)))

    def _step(self, turn):
        election, now, timings = self.election, self.clock(), self.world.timings
        if turn != self._turn or self not in self.world.replicas:
            return
        if election.check(now):
            self.exit()
            return
        poll_at = self._heard_at + timings.retry_period * 1.25 if election.renewed_at is None else float("inf")
        self._busy = now >= min(election.write_at, poll_at)
        if not self._busy:
            self._wake_in(min(election.write_at, poll_at) - now)
            return
        claim = election.claim(now, str(now)) if now >= election.write_at else None
        self._wake_in(timings.renew_deadline / 2)
        answer = partial(self._answered, self._turn, claim, now)
        self.world.carry(self, partial(self._serve, claim, self._version, election.record is None, answer))

    def _serve(self, claim, version, creating, answer):
        world = self.world
        accepted = claim is not None and (world.record is None if creating else world.version == version)
        if accepted:
            world.store(claim)
        if answer:
            world.carry(self, partial(self.when_awake, partial(answer, accepted, world.record, world.version)))

    def _answered(self, turn, claim, sent, accepted, record, version):
        if turn != self._turn:
            return
        if accepted and version >= self._version:
            self._version = version
            self.election.accepted(claim, sent, self.clock())
            if claim.quiet:
                self.world.after(claim.quiet / self._rate + 1e-6, lambda: None)
        else:
            self._heard_at = self.clock()
            self.see(record, version)
        self._busy = False
        self._wake_in(0 if accepted else 0.05)
