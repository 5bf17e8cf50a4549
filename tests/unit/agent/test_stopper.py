import signal

import pytest

from lastcall.agent.stopper import stop_signal


@pytest.mark.parametrize(
    ("name", "number"),
    [
        ("", signal.SIGTERM),
        ("SIGQUIT", signal.SIGQUIT),
        ("SIGRTMIN+3", 37),
        ("SIGRTMAX-1", 63),
        ("SIGRTMAX+9", signal.SIGTERM),
        ("junk", signal.SIGTERM),
    ],
)
def test_the_stop_signal_is_the_one_that_the_status_names(name, number):
    assert stop_signal(name) == number
