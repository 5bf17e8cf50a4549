"""One look at some objects, wherever they come from."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from lastcall import _core
from lastcall.errors import InputError
from lastcall.library.effective_policy import EffectivePolicy
from lastcall.library.target import Target
from lastcall.signals.settings import Prometheus


@dataclass(frozen=True)
class Query:
    """Which objects."""

    namespaces: tuple[str, ...] = ()
    """None named means the context's, or every one in a file."""
    all_namespaces: bool = False
    selector: str | None = None
    targets: tuple[Target, ...] = ()
    prometheus: Prometheus | None = None
    """Where to ask what they are doing."""

    def lack_of_signals(self, policy: _core.Policy) -> str | None:
        rule = None if self.prometheus else policy.rule_on_signals
        return rule and f"judging without the rule {rule}, which goes by Prometheus. See --prometheus-url"

    def compiled_selector(self) -> _core.Selector:
        try:
            return _core.Selector(self.selector or "")
        except ValueError as error:
            raise InputError(f"{error}; check -l") from None


class Input(NamedTuple):
    data: bytes
    source: str
    is_in_a_folder: bool = False
    """If it cannot be read, the others still are."""


class Look:
    def __init__(self, query: Query, effective: EffectivePolicy, now: datetime, *, only_findings: bool = False) -> None:
        policy = effective.policy
        self.query = query
        self.effective = effective
        self.now = now
        self.needs_namespaces = policy.reads_namespaces
        self.store = _core.Store.for_observer(
            policy, namespaces=[*query.namespaces], selector=query.compiled_selector(), only_findings=only_findings
        )
        if query.prometheus:
            self.store.expect_signals()
        self.lacks_signals = query.lack_of_signals(policy)
        """One line, if some or all are wanting."""
        self.complaints: list[str] = []
        """About the pods and the files that could not be read."""
        self.unseen: list[str] = []
        """The kinds that could not be listed."""
        self.namespaces: tuple[str, ...] = ()
        """Those of a cluster in which it has looked for incidents, unless that is all."""
        self.lacks_history: str | None = None
        """Why the incidents could not be."""

    def learn(self, data: bytes, source: str) -> None:
        with blaming(source):
            self.store.learn(data)

    def add(self, data: bytes, source: str) -> None:
        with blaming(source):
            self.complaints += [f"{source}: {complaint}" for complaint in self.store.add(data, self.now.timestamp())]

    def add_saved(self, inputs: Sequence[Input]) -> None:
        """The facts in one input count for the pods in another."""
        for it in inputs if len(inputs) > 1 else ():
            with contextlib.suppress(InputError):  # It is met again below.
                self.learn(it.data, it.source)
        for it in inputs:
            try:
                self.add(it.data, it.source)
            except InputError as error:
                if not it.is_in_a_folder:
                    raise
                self.complaints.append(str(error))
        if (kind := self.store.instead_of_work) and not self.complaints:
            raise InputError(
                f"the input has no pod or workload, only objects such as a {kind}. "
                "Save them with: kubectl get pods,jobs,cronjobs,events,nodes -A -o json"
            )


@contextlib.contextmanager
def blaming(source: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"{source}: {error}") from None
