"""The Events of a kubelet's passes, for pods on a node that has no kubelet."""

import contextlib
import itertools
import threading
import time

import urllib3

from lastcall.runtime.clock import timestamp
from tests.cluster.api import RefusedError


def report(api, pod, reason, message="", *, kind="Warning", at=None):
    metadata = pod["metadata"]
    event = {
        "metadata": {"name": f"{metadata['name']}.{reason.lower()}"},
        "involvedObject": {"kind": "Pod", "namespace": api.namespace, "name": metadata["name"], "uid": metadata["uid"]},
        "source": {"component": "kubelet"},
        "type": kind,
        "reason": reason,
        "message": message,
        "lastTimestamp": timestamp(at or time.time()),
    }
    api.raw("PUT", f"/api/v1/namespaces/{api.namespace}/events/{event['metadata']['name']}", event)


@contextlib.contextmanager
def failing(api, period=0.5):
    """Has each Pending pod of the namespace fail to start, again and again."""
    done = threading.Event()

    def run():
        for _ in itertools.takewhile(lambda _: not done.wait(period), itertools.count()):
            with contextlib.suppress(RefusedError, urllib3.exceptions.HTTPError):
                for pod in api.list("pods", fieldSelector="status.phase=Pending,spec.nodeName!="):
                    report(api, pod, "Failed")

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
