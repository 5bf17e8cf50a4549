"""What a hanging receiver and one that answers 404 add to finishing, on the real API server."""

import contextlib
import signal
import statistics
from datetime import datetime

from tests.support.recorded import STUCK, in_parallel, replay
from tests.support.replica import Replica
from tests.support.servers import Receiver
from tests.support.waiting import eventually


def test_bad_receivers(once, cluster, size, results, tmp_path):
    pods, rounds = size(1000, 10), size(5, 1)

    def finishing_time(*answers):
        api = cluster.new_namespace()
        in_parallel(lambda number: replay(api, STUCK, f"pod-{number}"), range(pods))
        with contextlib.ExitStack() as stack:
            receivers = [stack.enter_context(contextlib.closing(Receiver(answer))) for answer in answers]
            flags = [
                f"--kubeconfig={cluster.kubeconfig}",
                f"--namespace={api.namespace}",
                "--no-leader-elect",
                "--kube-api-qps=0",
            ]
            replica = Replica(tmp_path / "log", *flags, *(f"--webhook-url={it.url}" for it in receivers))
            stack.callback(replica.stop, signal.SIGKILL)
            eventually(lambda: len(receivers[0].messages) == pods, 300, replica.output)
        api.delete("pods", gracePeriodSeconds=0)
        finishes = replica.logged("finished pod")
        first, last = (
            datetime.fromisoformat(it["time"]) for it in (replica.logged("pods are in sync")[0], finishes[-1])
        )
        return (last - first).total_seconds()

    times = once(lambda: [(finishing_time(200), finishing_time(200, "hang", 404)) for _ in range(rounds)])

    healthy, mixed = map(statistics.median, zip(*times, strict=True))
    detail = f" ({healthy:.2f} s and {mixed:.2f} s, medians of {rounds})"
    results.limit(
        f"Time that bad receivers add to finishing {pods:,} pods",
        (mixed / healthy - 1) * 100,
        "%",
        at_most=10,
        detail=detail,
    )
