from dataclasses import dataclass

from lastcall.errors import InputError


@dataclass(frozen=True)
class Timings:
    """In seconds, under client-go's constraints."""

    lease_duration: float
    renew_deadline: float
    retry_period: float

    def __post_init__(self) -> None:
        if self.retry_period < 0.01:
            raise InputError("--leader-elect-retry-period must be at least 10ms")
        if self.renew_deadline <= 1.2 * self.retry_period:
            raise InputError("--leader-elect-renew-deadline must be more than 1.2 times --leader-elect-retry-period")
        if self.lease_duration <= self.renew_deadline:
            raise InputError("--leader-elect-lease-duration must be more than --leader-elect-renew-deadline")
        if self.lease_duration > 86_400:
            raise InputError("--leader-elect-lease-duration must be at most 24h")

    @property
    def quiet_period(self) -> float:
        """After this, a leader that can no longer renew has stopped, even on a somewhat slow clock."""
        return min(self.renew_deadline * 1.1, self.lease_duration)


@dataclass(frozen=True)
class ElectionSettings:
    name: str
    namespace: str | None
    timings: Timings
