import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime


@dataclass(frozen=True)
class Clock:
    """The time, as a parameter. The default is the real one; sleeps go by the event loop's."""

    wall: Callable[[], float] = time.time
    """Seconds since the epoch, to compare with timestamps. It can be set."""
    steady: Callable[[], float] = time.monotonic

    def now(self) -> tuple[float, float]:
        """As the core takes it."""
        return self.wall(), self.steady()


def boot_time() -> float:
    """Monotonic seconds that, unlike time.monotonic(), keep counting while the machine is suspended."""
    return time.clock_gettime(time.CLOCK_BOOTTIME if sys.platform == "linux" else time.CLOCK_MONOTONIC)


def timestamp(seconds: float) -> str:
    """A metav1.Time."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def micro_timestamp(seconds: float) -> str:
    """A metav1.MicroTime, which must have exactly six fractional digits."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
