import os
import time

_SLOWNESS = float(os.environ.get("TEST_SLOWNESS") or 1)
"""Stretches every wait, as for an emulated machine."""


def eventually(check, timeout=30, what=None):
    """Returns the first true result of `check`. `what` is text for the failure, or a function that gives it."""
    until, pause = time.monotonic() + timeout * _SLOWNESS, 0.01
    while not (result := check()):
        if time.monotonic() > until:
            detail = what()[-4000:] if callable(what) else what or "a condition"
            raise AssertionError(f"timed out after {timeout}s waiting for: {detail}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return result


def consistently(check, seconds):
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        assert check()
        time.sleep(0.1)
