"""Forces the race in which the kubelet forgets a phase that lastcall wrote.

The harm needs the kubelet's worker for the pod to be busy while three updates arrive: the terminal phase,
Running put back, and a changed label. It then tears the pod down knowing only the last of them.
"""

import contextlib
import signal
import time

from tests.support.objects import status_of
from tests.support.waiting import eventually

_FOR_THE_KUBELET_TO_NOTICE = 0.7


@contextlib.contextmanager
def held_open(cluster, api, name):
    """Waits for main to exit, then keeps the worker busy by freezing the container runtime."""
    eventually(lambda: "terminated" in status_of(api.get(f"pods/{name}"), "main")["state"], 60)
    cluster.node.containerd.send(signal.SIGSTOP)
    try:
        # The first sync can still use what it knew of the runtime. The second waits for news.
        for turn in ("first", "second"):
            _relabel(api, name, turn)
        yield
    finally:
        cluster.node.containerd.send(signal.SIGCONT)


def put_running_back(api, name):
    time.sleep(_FOR_THE_KUBELET_TO_NOTICE)
    api.patch(f"pods/{name}/status", {"status": {"phase": "Running"}})
    _relabel(api, name, "last")


def _relabel(api, name, value):
    api.patch(f"pods/{name}", {"metadata": {"labels": {"turn": value}}})
    time.sleep(_FOR_THE_KUBELET_TO_NOTICE)
