"""One pod or owner that is waited for: whether its work is over, by what the store has."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta

from lastcall import _core
from lastcall.errors import InputError
from lastcall.library.outcome import Failure, WaitResult
from lastcall.library.target import Target, singular

_WORTH_SAYING_AFTER = timedelta(seconds=5)
_MOST_FAILURES = 100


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
        self._failed: list[_core.Verdict] = []
        self._culprit: tuple[str, str] | None = None
        self._past_runs: set[str] | None = None

    @property
    def work(self) -> tuple[Target, str]:
        """With its UID."""
        return self._work, self._uid

    def look(self, store: _core.Store, now: datetime, *, is_live: bool) -> None:
        if self.result is None and (result := self._look(store, now, is_live=is_live)) is not None:
            self._conclude(result)

    def time_out(self, seconds: float, *, is_live: bool) -> WaitResult:
        waited, finding = f"It has not ended after {_core.format_duration(seconds)}.", self._finding
        if not is_live:
            return self._conclude(
                WaitResult("timeout", None, f"{waited} The API server is out of reach, so that may be old news.")
            )
        return self._conclude(
            WaitResult("timeout", finding and finding.name, f"{waited} {_words(finding)}" if finding else waited)
        )

    def _conclude(self, result: WaitResult) -> WaitResult:
        failed = sorted(() if result else self._failed, key=_least_to_blame)
        failures = [
            Failure(it.name, it.container, it.exit_code, it.retryable, it.reason) for it in failed[:_MOST_FAILURES]
        ]
        if result.reason == "Hung" and result.outcome != "failed" and self._culprit:
            failures.insert(0, Failure(*self._culprit, None, None, "Hung"))
        engine, name = self.target
        self.result = replace(
            result, namespace=self._namespace, kind=engine.kind if engine else "Pod", name=name, failures=failures
        )
        return self.result

    def _follow_a_run(self, store: _core.Store, now: datetime) -> None:
        """A schedule never ends, so it is its present run that is waited for, or else the next."""
        engine = self._work.engine
        if engine and engine.nature == "standing":
            runs = [it for it in store.chain([self._work], now.timestamp(), take=False)[0] if it.engine in engine.owns]
            if self._past_runs is None:
                self._past_runs = {it.uid for it in runs if it.has_ended}
            for run in [it for it in runs if it.uid not in self._past_runs][-1:]:
                self._work, self._uid = Target(run.engine, run.name), run.uid
                self._say(f"{self.target} is running {singular(run.engine)}/{run.name}.")

    def _look(self, store: _core.Store, now: datetime, *, is_live: bool) -> WaitResult | None:
        self._follow_a_run(store, now)
        owners, pods, _ = store.chain([self._work], now.timestamp(), take=False)
        is_between_runs = self._work.engine is not None and self._work.engine.nature == "standing"
        self._failed = [pod for pod in pods if pod.verdict == "failed" and not is_between_runs]
        if ending := store.ending(self._uid, now.timestamp()):
            return WaitResult("succeeded" if ending[0] else "failed", *ending[1:])
        if self.target.engine is None and any(pod.reason == "LongRunning" for pod in pods):
            raise InputError(f"pod {self.target.name} will never end. {pods[0].message}")

        findings = [it for pod in pods if pod.phase not in ("Succeeded", "Failed") for it in pod.findings]
        # The others of a gang only wait for its culprit.
        present = sorted(
            filter(None, [*findings, *(it.finding for it in owners)]), key=lambda it: (it.name == "DeadRank", it.since)
        )
        self._finding = present[0] if present else None
        self._culprit = next((pod.culprit for pod in pods if pod.culprit and pod.findings), None)
        for finding in present:
            if self._fail_on_stuck and is_live and finding.stuck_at and finding.stuck_at <= now:
                return WaitResult("stuck", finding.name, _words(finding))
            if now >= finding.since + _WORTH_SAYING_AFTER:
                self._say_once(finding.name, f"is waiting ({finding.name}): {_words(finding)}")
        drains = (pod.due for pod in pods if (pod.verdict, pod.hold) == ("succeeded", "draining"))
        if any(until and until > now + _WORTH_SAYING_AFTER for until in drains):
            self._say_once("draining", "has sidecars that are draining, and may still be uploading the result.")
        if any(owner.suspended for owner in owners):
            self._say_once("suspended", "is suspended.")
        return None

    def _say_once(self, topic: str, text: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            self._say(f"{self.target} {text}")


def _words(finding: _core.Finding) -> str:
    return f"{finding.message.rstrip('.')}. {finding.hint}"


def _least_to_blame(pod: _core.Verdict) -> tuple[bool, bool, str]:
    return pod.reason == "Disrupted", bool(pod.culprit and pod.culprit[0] != pod.name), pod.name
