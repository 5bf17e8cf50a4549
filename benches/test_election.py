"""Handovers on the real API server, beside client-go's elector in kube-scheduler, at the default timings."""

import contextlib
import random
import signal
import statistics
import time

import pytest

from tests.support import accounts
from tests.support.replica import Replica
from tests.support.waiting import eventually


class Contest:
    """Two candidates of one kind. The Lease is polled every few milliseconds, to time its changes."""

    def __init__(self, cluster, kind, timings, stack):
        self._cluster, self._kind, self._timings, self._stack = cluster, kind, timings, stack
        self._api = cluster.new_namespace()
        accounts.released_lease(self._api)
        self._leader = self._candidate()
        eventually(lambda: accounts.holder(self._api))

    def _candidate(self):
        cluster, flags = self._cluster, accounts.timings(*self._timings)
        if self._kind == "client-go":
            candidate = accounts.start_client_go_elector(cluster, self._api, flags)
        else:
            namespace = self._api.namespace
            flags += [
                f"--kubeconfig={cluster.kubeconfig}",
                f"--leader-elect-resource-namespace={namespace}",
                f"--namespace={namespace}",
            ]
            candidate = Replica(cluster.host.folder / f"{time.monotonic()}.log", *flags).ready()
        self._stack.callback(candidate.stop, signal.SIGKILL)
        return candidate

    def _read(self, field):
        return self._api.get("leases/lastcall")["spec"][field]

    def _time_of_change(self, field, before):
        until = time.monotonic() + 60
        while self._read(field) in (before, ""):
            assert time.monotonic() < until
            time.sleep(0.002)
        return time.monotonic()

    def succession(self, number):
        """Seconds to a new holder: from SIGTERM, or from the expiry that follows SIGKILL."""
        standby, (lease, _, retry) = self._candidate(), self._timings
        time.sleep(retry * random.uniform(0.5, 1.5))
        holder, since = self._read("holderIdentity"), time.monotonic()
        if number == signal.SIGKILL:
            since = self._time_of_change("renewTime", self._read("renewTime")) + lease
        self._leader.send(number)
        self._leader = standby
        return self._time_of_change("holderIdentity", holder) - since


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["graceful", "crash"])
def test_succession(stopwatch, cluster, size, results, number):
    timings, rounds = size((15, 10, 2), (2, 1.5, 0.3)), size(9 if number == signal.SIGTERM else 3, 1)

    def measure(kind):
        with contextlib.ExitStack() as stack:
            contest = Contest(cluster, kind, timings, stack)
            return [contest.succession(number) * 1e3 for _ in range(rounds)]

    ours, theirs = measure("lastcall"), measure("client-go")
    stopwatch.record([it / 1e3 for it in ours])

    if number == signal.SIGTERM:
        results.limit(f"Graceful handover, median of {rounds}", statistics.median(ours), "ms", at_most=100)
        results.ratio(
            "Graceful handover", statistics.median(ours), "client-go", statistics.median(theirs), "ms", at_least=10
        )
    else:
        detail = f" (client-go: {max(theirs):,.0f})"
        results.limit(
            f"Takeover after a crash, past the expiry, worst of {rounds}", max(ours), "ms", at_most=250, detail=detail
        )
