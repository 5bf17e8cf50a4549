"""Forces the race in which the kubelet forgets a phase that lastcall wrote.

The harm needs the kubelet's worker for the pod to be busy while three updates arrive: the terminal phase,
Running put back, and a changed label. It then tears the pod down knowing only the last of them.
"""

import contextlib
import socket
import time

from tests.support.objects import status_of
from tests.support.waiting import eventually

_FOR_THE_KUBELET_TO_NOTICE = 2.0


@contextlib.contextmanager
def held_open(api, name):
    """Waits for main to exit, then keeps the worker busy pulling from a registry that does not answer."""
    eventually(lambda: "terminated" in status_of(api.get(f"pods/{name}"), "main")["state"], 60)
    with socket.create_server(("127.0.0.1", 0)) as registry:
        debugger = {"name": "debugger", "image": f"127.0.0.1:{registry.getsockname()[1]}/absent:1"}
        api.patch(f"pods/{name}/ephemeralcontainers", {"spec": {"ephemeralContainers": [debugger]}})
        registry.settimeout(60)
        with registry.accept()[0]:
            yield
            api.patch(f"pods/{name}", {"metadata": {"labels": {"changed": "yes"}}})
            time.sleep(_FOR_THE_KUBELET_TO_NOTICE)
            registry.close()


def put_running_back(api, name):
    api.patch(f"pods/{name}/status", {"status": {"phase": "Running"}})
