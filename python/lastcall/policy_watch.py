"""Keeps a daemon's store on the policy that is in force, and watches the namespaces if that goes by their labels."""

import asyncio
import dataclasses
from pathlib import Path

from lastcall import _core
from lastcall.errors import InputError
from lastcall.kube.cache import Cache
from lastcall.kube.reflector import Source
from lastcall.kube.selection import Scope, Selection
from lastcall.library.policy import Policy, PolicyFile, compiled
from lastcall.runtime.supervisor import Supervisor
from lastcall.telemetry import log, metrics

_PERIOD = 1.0
_WITHOUT_NAMESPACES = "none is opted in by its labels, and a pod whose policy depends on them is left alone"


class PolicyWatch:
    def __init__(
        self, policy: Policy, selection: Selection, *, dry_run: bool = False, lacks_signals: bool = False
    ) -> None:
        self._lacks_signals = lacks_signals
        self._policy = policy
        self._dry_run = dry_run
        self._selection = selection
        self._watches_namespaces = False

    @property
    def in_force(self) -> _core.Policy:
        policy = compiled(self._policy).overridden({"dry-run": "true"} if self._dry_run else {})
        return self._selection.applied_to(policy) if self._selection.namespace_selector else policy

    def start(self, cache: Cache, supervisor: Supervisor) -> None:
        self._watch_what_it_needs(cache)
        metrics.POLICY_BROKEN.set(0)
        if self._policy.file:
            self._say("read the policy file", self._policy.file.path)
            supervisor.start("policy file", self._follow(cache, self._policy.file))

    async def _follow(self, cache: Cache, file: PolicyFile) -> None:
        """By content, as a ConfigMap volume swaps a link, and an editor may keep the time or the size."""
        handled: PolicyFile | str = file
        seen = handled
        while True:
            await asyncio.sleep(_PERIOD)
            before, seen = seen, await asyncio.to_thread(_read, file.path)
            # Half of a file that is still being written can be a valid one, without its `wait` rules.
            if seen == before and seen != handled:
                handled = seen
                await self._take(cache, seen)

    async def _take(self, cache: Cache, file: PolicyFile | str) -> None:
        try:
            if isinstance(file, str):
                raise InputError(file)
            self._policy = await asyncio.to_thread(dataclasses.replace, self._policy, file=file)
        except InputError as error:
            metrics.POLICY_BROKEN.set(1)
            log.error("keeping the last good policy", error=error)
            return
        self._watch_what_it_needs(cache)
        cache.set_policy(self.in_force)
        metrics.POLICY_BROKEN.set(0)
        metrics.POLICY_RELOADS.inc()
        self._say("reloaded the policy file", file.path)

    def _watch_what_it_needs(self, cache: Cache) -> None:
        if self.in_force.reads_namespaces and not self._watches_namespaces:
            self._watches_namespaces = True
            cache.watch(Source("namespaces", Scope(), _WITHOUT_NAMESPACES))

    def _say(self, what: str, path: Path) -> None:
        profiles, rules = self.in_force.counts
        log.info(what, file=str(path), profiles=profiles, rules=rules)
        if self._lacks_signals and (rule := self.in_force.rule_on_signals):
            log.warning("a rule never matches without --prometheus-url", rule=rule)


def _read(path: Path) -> PolicyFile | str:
    """The file, or why it cannot be had."""
    try:
        return PolicyFile.read(path)
    except InputError as error:
        return str(error)
