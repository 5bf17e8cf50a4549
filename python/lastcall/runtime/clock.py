import time
from datetime import UTC, datetime


def boot_time() -> float:
    """Monotonic seconds that, unlike time.monotonic(), keep counting while the machine is suspended."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def timestamp(seconds: float) -> str:
    """A metav1.Time."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def micro_timestamp(seconds: float) -> str:
    """A metav1.MicroTime, which must have exactly six fractional digits."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
