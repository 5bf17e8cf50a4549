"""One pod or owner that is waited for: whether its work is over, by what the store has."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta

from lastcall import _core
from lastcall.errors import InputError
from lastcall.library.outcome import Failure, WaitResult
from lastcall.library.pod_findings import PodFindings
from lastcall.library.target import Target, singular

_WORTH_SAYING_AFTER = timedelta(seconds=5)
_MOST_FAILURES = 100
_ENDED = ("Succeeded", "Failed")


class Awaited:
    def __init__(
        self, target: Target, namespace: str, uid: str, *, fail_on_stuck: bool, say: Callable[[str], None]
    ) -> None:
        self.target = target
        self.result: WaitResult | None = None
        self._namespace = namespace
        self._work, self._uid = target, uid
        """What is to end. For a schedule that becomes one of its runs."""
        self._fail_on_stuck = fail_on_stuck
        self._say = say
        self._said: set[str] = set()
        self._finding: _core.Finding | None = None
        self._findings = PodFindings()
        self._past_runs: set[str] | None = None

    @property
    def work(self) -> tuple[Target, str]:
        """With its UID."""
        return self._work, self._uid

    def take(self, number: int, pod: _core.Verdict | None, now: datetime) -> None:
        """A change to a pod. With None, that number is not one of its pods, or no longer."""
        self._findings.set(number, pod.findings if pod and pod.phase not in _ENDED else [])
        if pod and self.target.engine is None and pod.reason == "LongRunning" and pod.phase not in _ENDED:
            raise InputError(f"pod {self.target.name} will never end. {pod.message}")
        drains_until = pod.due if pod and (pod.verdict, pod.hold) == ("succeeded", "draining") else None
        if drains_until and drains_until > now + _WORTH_SAYING_AFTER:
            self._say_once("draining", "has sidecars that are draining, and may still be uploading the result.")

    def look(self, store: _core.Store, now: datetime, *, is_live: bool) -> None:
        if (result := self._look(store, now, is_live=is_live)) is not None:
            self._conclude(result, store, now)

    def time_out(self, store: _core.Store, now: datetime, seconds: float, *, is_live: bool) -> WaitResult:
        waited, finding = f"It has not ended after {_core.format_duration(seconds)}.", self._finding
        if not is_live:
            result = WaitResult("timeout", None, f"{waited} The API server is out of reach, so that may be old news.")
        else:
            result = WaitResult(
                "timeout", finding and finding.name, f"{waited} {_words(finding)}" if finding else waited
            )
        return self._conclude(result, store, now)

    def _conclude(self, result: WaitResult, store: _core.Store, now: datetime) -> WaitResult:
        is_between_runs = self._work.engine is not None and self._work.engine.nature == "standing"
        pods = [] if result else store.chain([self._work], now.timestamp(), take=False)[1]
        failed = sorted((it for it in pods if it.verdict == "failed" and not is_between_runs), key=_least_to_blame)
        failures = [
            Failure(it.name, it.container, it.exit_code, it.retryable, it.reason) for it in failed[:_MOST_FAILURES]
        ]
        culprit = next((pod.culprit for pod in pods if pod.culprit and pod.findings), None)
        if result.reason == "Hung" and result.outcome != "failed" and culprit:
            failures.insert(0, Failure(*culprit, None, None, "Hung"))
        engine, name = self.target
        self.result = replace(
            result, namespace=self._namespace, kind=engine.kind if engine else "Pod", name=name, failures=failures
        )
        return self.result

    def follow_a_run(self, store: _core.Store, now: datetime) -> bool:
        """A schedule never ends, so it is its present run that is waited for, or else the next. True as that begins."""
        engine = self._work.engine
        if not (engine and engine.nature == "standing"):
            return False
        runs = [it for it in store.owners_around(self._uid, now.timestamp()) if it.engine in engine.owns]
        if self._past_runs is None:
            self._past_runs = {it.uid for it in runs if it.has_ended}
        if run := next((it for it in reversed(runs) if it.uid not in self._past_runs), None):
            self._work, self._uid = Target(run.engine, run.name), run.uid
            self._say(f"{self.target} is running {singular(run.engine)}/{run.name}.")
        return run is not None

    def _look(self, store: _core.Store, now: datetime, *, is_live: bool) -> WaitResult | None:
        if ending := store.ending(self._uid, now.timestamp()):
            return WaitResult("succeeded" if ending[0] else "failed", *ending[1:])
        owners, findings = store.owners_around(self._uid, now.timestamp()), self._findings.oldest()
        # The others of a gang only wait for its culprit.
        present = sorted(
            filter(None, [*findings, *(it.finding for it in owners)]), key=lambda it: (it.name == "DeadRank", it.since)
        )
        self._finding = present[0] if present else None
        for finding in present:
            if self._fail_on_stuck and is_live and finding.stuck_at and finding.stuck_at <= now:
                return WaitResult("stuck", finding.name, _words(finding))
            if now >= finding.since + _WORTH_SAYING_AFTER:
                self._say_once(finding.name, f"is waiting ({finding.name}): {_words(finding)}")
        if any(owner.suspended for owner in owners):
            self._say_once("suspended", "is suspended.")
        return None

    def _say_once(self, topic: str, text: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            self._say(f"{self.target} {text}")


def look_at_all(everything: list[Awaited], store: _core.Store, now: datetime, *, is_live: bool) -> None:
    awaited = [it for it in everything if it.result is None]
    afresh = any([it.follow_a_run(store, now) for it in awaited])  # noqa: C419  Each is to be asked.
    for number, places, pod in store.take_changes([it.work[0] for it in awaited], now.timestamp(), afresh=afresh):
        for place, it in enumerate(awaited):
            it.take(number, pod if place in places else None, now)
    for it in awaited:
        it.look(store, now, is_live=is_live)


def _words(finding: _core.Finding) -> str:
    return f"{finding.message.rstrip('.')}. {finding.hint}"


def _least_to_blame(pod: _core.Verdict) -> tuple[bool, bool, str]:
    return pod.reason == "Disrupted", bool(pod.culprit and pod.culprit[0] != pod.name), pod.name
