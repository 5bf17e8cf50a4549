"""The election as a state machine, with no I/O and no clock of its own.

Holding the Lease follows client-go's rules. Acting asks for more: that whoever held it before has
stopped. An expiry or a release proves that. A Lease that is missing or was tampered with does not, as
its last holder may still be within its renew deadline, so the new holder first sits that time out.
"""

import math
from dataclasses import dataclass, field, replace

from lastcall.election.timings import Timings

_MAX_QUIET_LEASES = 4
"""Bounds the quiet time that a record can ask for, so that deleting an absurd Lease is a cure."""


@dataclass(frozen=True, slots=True)
class Record:
    """What a Lease says. Its timestamps are only ever compared with each other, never with a clock."""

    holder: str = ""
    duration: int = 0
    transitions: int = 0
    acquired: str | None = None
    renewed: str | None = None
    quiet: float = field(default=0.0, compare=False)
    """What was left of its writer's quiet time, which a successor inherits."""

    @property
    def released(self) -> bool:
        return not self.holder and self.duration == 1


class Election:
    """One replica's view. Each write must be conditional on the Lease being as last observed."""

    def __init__(self, identity: str, timings: Timings) -> None:
        self.identity = identity
        self.record: Record | None = None
        self.lost: str | None = None
        """The cause. Once set it stays: a replica never tries again."""
        self.renewed_at: float | None = None
        """When the last accepted write was sent. None until the Lease is won."""
        self.write_at = math.inf
        self.safe_at = math.inf
        """From when no earlier holder can be acting."""
        self._timings = timings
        self._claim: Record | None = None
        self._observed = False

    @property
    def deadline(self) -> float:
        return math.inf if self.renewed_at is None else self.renewed_at + self._timings.renew_deadline

    def allowance(self, now: float) -> float:
        """For how many more seconds this replica may act."""
        if self.renewed_at is None or self.check(now) or now < self.safe_at:
            return 0.0
        return self.deadline - now

    def check(self, now: float) -> str | None:
        """Returns the cause if the Lease has been lost."""
        if self.lost is None and now >= self.deadline:
            self.lost = "it was not renewed within the renew deadline"
        return self.lost

    def observe(self, record: Record | None, now: float) -> None:
        """Takes in the Lease as read or watched. None is a missing one."""
        if self._observed and record == self.record:
            return
        previous, self.record, self._observed = self.record, record, True
        if self.renewed_at is not None:
            self._observe_as_holder(record, now)
        elif record is not None and record == self._claim:
            # Our write landed, and its answer is on the way or lost.
            self.write_at, self.safe_at = now, now + record.quiet
        else:
            self._observe_as_standby(previous, record, now)

    def _observe_as_holder(self, record: Record | None, now: float) -> None:
        if record is None:
            self.lost = self.lost or "it was deleted"
        elif record.holder != self.identity:
            self.lost = self.lost or (
                f"it is now held by {record.holder}" if record.holder else "its holder was cleared"
            )
        elif record.duration != math.ceil(self._timings.lease_duration):
            self.write_at = now

    def _observe_as_standby(self, previous: Record | None, record: Record | None, now: float) -> None:
        timings = self._timings
        if record is None:
            # The pause lets a holder notice the deletion, and leave, before it has a successor.
            wait, quiet = timings.retry_period if previous else 0.0, previous.duration if previous else 0.0
        elif not record.holder:
            wait, quiet = 0.0, previous.duration if previous else 0.0
        else:
            wait = quiet = record.duration if record.duration > 0 else timings.lease_duration
        quiet = record.quiet if record and record.released else max(quiet, timings.quiet_period)
        self.write_at = now + (0.0 if record and record.holder == self.identity else wait)
        self.safe_at = now + min(quiet, _MAX_QUIET_LEASES * timings.lease_duration)

    def claim(self, now: float, stamp: str) -> Record:
        """The record that takes or renews the Lease, once `write_at` has come."""
        duration, quiet = math.ceil(self._timings.lease_duration), max(0.0, self.safe_at - now)
        if self.record is None:
            # Others may have come and gone since we saw that there was none.
            self._claim = Record(self.identity, duration, 0, stamp, stamp, max(quiet, self._timings.quiet_period))
        elif self.record.holder == self.identity:
            self._claim = replace(self.record, duration=duration, renewed=stamp, quiet=quiet)
        else:
            transitions = (self.record.transitions + 1) % 2**31
            self._claim = Record(self.identity, duration, transitions, stamp, stamp, quiet)
        return self._claim

    def accepted(self, claim: Record, sent: float, now: float) -> None:
        """The server has taken `claim`. Time counts from when it was sent, the earliest it can have landed."""
        if self.check(now):
            return
        if self.renewed_at is None:
            if now >= sent + self._timings.renew_deadline:
                self.observe(claim, now)  # Too late to rely on. A prompt renewal can still win.
                return
            self.safe_at = now + claim.quiet
        self.record, self.renewed_at, self.write_at = claim, sent, sent + self._timings.retry_period

    def resign(self, now: float, stamp: str) -> Record | None:
        """Stops for good. Returns the record that releases the Lease, if it is still ours."""
        self.lost = self.lost or "it was given up"
        if self.record is None or self.record.holder != self.identity:
            return None
        return Record("", 1, self.record.transitions, stamp, stamp, max(0.0, self.safe_at - now))
