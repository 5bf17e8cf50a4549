"""The Rust core. Times are seconds since the epoch. Bad bytes or settings raise ValueError.

What reads /proc is there only on Linux.
"""

from collections.abc import Sequence
from datetime import datetime
from enum import Enum
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias, cast, final

from lastcall.library.owner import Owner

__all__ = [
    "Action",
    "Alert",
    "Batch",
    "Closing",
    "Detector",
    "Engine",
    "Feed",
    "FinalVerdict",
    "Finding",
    "Finish",
    "Incident",
    "IncidentWrite",
    "Inquiry",
    "Ledger",
    "Link",
    "Newcomer",
    "Notice",
    "Object",
    "Opening",
    "PodRef",
    "Policy",
    "Process",
    "Query",
    "Receiver",
    "Report",
    "RestartRequest",
    "Room",
    "Row",
    "Scanner",
    "Selector",
    "Setting",
    "StackReader",
    "Stalled",
    "Statement",
    "Stop",
    "Store",
    "Targets",
    "Teardowns",
    "Verdict",
    "Veto",
    "WatchState",
    "WorkItem",
    "__version__",
    "check_pidfd",
    "continue_token",
    "engines",
    "exit_when_out_of_memory",
    "format_age",
    "format_duration",
    "inert",
    "instances",
    "names_in",
    "parse_duration",
    "plan_restart",
    "policy_schema",
    "release_free_memory",
    "settings",
    "status_message",
    "to_json",
    "without_credentials",
    "yaml_to_json",
]

__version__: str

_Now: TypeAlias = tuple[float, float]
"""The wall clock and a steady one."""

_Hold: TypeAlias = Literal[
    "ended", "deleting", "lost", "ending", "foreign", "recreated", "misread", "virtual", "draining"
]

@final
class Setting:
    """An entry in the table of settings."""

    name: str
    key: str
    """As the policy file and the chart spell it."""
    form: Literal["switch", "count", "duration", "grace", "choice", "globs", "pattern"]
    choices: list[str]
    default: str
    """Empty if it is unset by default."""
    is_annotation: bool
    help: str

def settings() -> list[Setting]:
    """Those that have flags."""

def policy_schema() -> str:
    """The JSON Schema of the policy file."""

@final
class Policy:
    def __new__(cls, settings: dict[str, str]) -> Self:
        """Values are as annotations spell them, such as {"start-grace": "off"}."""
    def with_file(self, text: str) -> Policy: ...
    def overridden(self, settings: dict[str, str]) -> Policy:
        """With these over its profiles too."""
    def opting_in(self, pods: Selector, namespaces: Selector, watched: list[str], excluded: list[str]) -> Policy:
        """For a store that is given every pod, and has to pick for itself. Empty `namespaces` opt none in."""
    def or_elsewhere(self, other: Policy) -> Policy:
        """`other` is for the namespaces that are not watched."""
    def dead_entries(self) -> list[str]:
        """A line for each profile or rule that can never match."""
    @property
    def failures_a_minute(self) -> int: ...
    @property
    def reads_namespaces(self) -> bool: ...
    @property
    def rule_on_signals(self) -> str | None:
        """The first that never matches without Prometheus."""
    @property
    def counts(self) -> tuple[int, int]:
        """Of its profiles and its rules."""

@final
class Verdict:
    """One pod's verdict, and what lastcall would do about it."""

    @property
    def namespace(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def verdict(self) -> Literal["active", "succeeded", "failed", "ignored"]: ...
    @property
    def reason(self) -> str | None: ...
    @property
    def container(self) -> str | None: ...
    @property
    def culprit(self) -> tuple[str, str] | None:
        """Of a hang: the pod and the container that the others wait for, or else its own."""
    @property
    def exit_code(self) -> int | None: ...
    @property
    def retryable(self) -> bool | None: ...
    @property
    def message(self) -> str | None: ...
    @property
    def action(self) -> Literal["none", "finish"]: ...
    @property
    def due(self) -> datetime | None:
        """When the answer changes if the pod does not."""
    @property
    def hold(self) -> _Hold | None:
        """Why the pod is not to be finished now, whatever its verdict."""
    @property
    def upcoming(self) -> str | None:
        """The reason that the pod gets when a grace runs out."""
    @property
    def finding(self) -> str | None:
        """Why the work is not moving, whether or not lastcall will act."""
    @property
    def findings(self) -> list[Finding]:
        """That one, and the built-in one where the first is a `warn` rule's."""
    @property
    def since(self) -> datetime | None:
        """Since when it has had the finding."""
    @property
    def stuck_at(self) -> datetime | None:
        """When the finding is old enough for the work to count as stuck."""
    @property
    def cause(self) -> str | None:
        """The finding's own message, where `message` may be the verdict's."""
    @property
    def hint(self) -> str | None:
        """Its rule's, or else its finding's."""
    @property
    def profile(self) -> str | None:
        """The one of the policy file that sets its defaults."""
    @property
    def rule(self) -> str | None:
        """The one of the policy file that fails it, warns of it, is about to fail it, or shields it."""
    @property
    def rule_action(self) -> Literal["fail", "warn", "wait"] | None: ...
    @property
    def rule_hint(self) -> str | None:
        """That of the rule which gave the verdict."""
    @property
    def owner(self) -> Owner | None:
        """API version, kind, name and UID."""
    @property
    def node(self) -> str | None: ...
    @property
    def phase(self) -> str: ...
    @property
    def opted_in(self) -> bool: ...
    @property
    def may_clear(self) -> bool:
        """A failure by a grace, in a pod that has not been ended."""
    @property
    def is_recorded(self) -> bool:
        """lastcall has recorded it on the pod."""
    @property
    def guard(self) -> str | None:
        """The guard that holds the pod back, or that would once it fell due."""
    @property
    def caution(self) -> str | None:
        """Of a rule of its Job's podFailurePolicy that a teardown would trip."""
    @property
    def after_failure(self) -> str | None:
        """What its engine does next, if it is in trouble and fails."""
    @property
    def dry_run(self) -> bool:
        """Its profile or its installation only logs what it would do."""
    def to_dict(self) -> dict[str, Any]:
        """The object that `lastcall explain -o json` prints."""

@final
class Finding:
    name: str
    since: datetime
    stuck_at: datetime | None
    message: str
    hint: str

@final
class Engine:
    """A kind of owner that the core knows."""

    group: str
    versions: list[str]
    """The preferred one first."""
    kind: str
    resource: str
    names: list[str]
    """What kubectl takes for it. The first is the one to show."""
    nature: Literal["run", "standing", "beside"]
    """It ends; it stays until it is deleted; or it only tells a scheduler of other work."""
    owns: list[Engine]
    """The kinds through which it does its work."""
    is_built_in: bool
    """Every cluster serves it, and as protobuf."""

def engines() -> list[Engine]: ...

@final
class Object:
    """The answer to a `get`. With an engine, it is read as one of that kind."""

    def __new__(cls, body: bytes, engine: Engine | None) -> Self: ...
    name: str
    uid: str
    resource_version: str
    parent: tuple[Engine, str] | None
    """The kind and name of its owner."""
    selector: str
    """Covers its pods."""
    gang_selector: str | None
    """Covers the rest of their gang too. None for a pod that is in none."""
    succeeded: bool | None
    """By its own status. None until it has ended."""
    def veto(self, uid: str) -> str | None:
        """Why it may not be failed for a pod whose owner has this UID."""

def names_in(page: bytes) -> list[str]: ...

@final
class Link:
    """An owner, as `explain` shows it."""

    engine: Engine
    namespace: str
    name: str
    uid: str
    has_ended: bool
    state: str
    lines: list[tuple[str, bool]]
    """Each with whether it is an alarm."""
    suspended: bool
    finding: Finding | None

@final
class Row:
    """One workload and one finding."""

    namespace: str
    kind: str
    name: str
    spelling: str
    """Its kind, as kubectl takes it."""
    finding: Finding
    pods: list[str]
    culprits: list[str]
    held: dict[str, float]
    held_seconds: dict[str, float]
    gpu_seconds: int
    blockage: str | None

@final
class PodRef:
    """As text, it is NAMESPACE/NAME."""

    namespace: str
    name: str
    uid: str
    owner: Owner | None
    """API version, kind, name and UID."""
    engine: Engine | None
    """That of its owner, unless it manages its pods."""
    workloads: list[Owner]
    """Those that are to hear of its trouble too: its owner, and then the topmost."""
    dry_run: bool
    """The controller is to write and send nothing about it."""

@final
class Action(Enum):
    """The first three also record the verdict, unless they follow another that has failed."""

    PHASE = cast(Action, ...)
    """Write the phase."""
    SIGNAL = cast(Action, ...)
    """Leave the pod to the agent."""
    DEADLINE = cast(Action, ...)
    """Leave the pod to its deadline, and set that."""
    SET_DEADLINE = cast(Action, ...)
    """It has been left to a deadline that is not set."""
    REPAIR = cast(Action, ...)
    """The kubelet has put a phase back over ours."""
    CLEAR_UNSCHEDULABLE = cast(Action, ...)
    """It has been failed, and still reads as waiting for a node."""
    FAIL_JOB = cast(Action, ...)
    """The pod has been finished, and its Job is to follow."""

@final
class Finish:
    """A write, for the actuator."""

    pod: PodRef
    action: Action
    verdict: Verdict
    instead_of: Literal["Signalled", "Deadline"] | None
    """The condition of the way that was tried first, and is now given up."""
    needs_gate: bool
    """A first phase on a live node."""
    unschedulable: bool
    """The pod still reads as waiting for a node."""
    resource_version: str
    due_since: float
    from_grace: bool
    failures_a_minute: int
    unrecoverable: bool
    fails_job: bool
    """Its Job is to be failed after it."""
    recorded_at: float
    hung_with: tuple[list[str], str] | None
    """The IDs of its gangs and a label selector that covers them, if all their pods must be seen to be hung first."""
    idleness: str | None
    """The finding that they must all have instead, if it is one from signals."""
    counts_as: str
    """Its own UID, or the ID of a gang that is one failure in all."""
    gang_size: int
    record: tuple[str, str]
    """The key and value of the annotation that holds the verdict."""

@final
class Veto:
    """To failing a Job."""

    is_final: bool
    """Otherwise it is only too early to tell."""
    why: str

@final
class Report:
    """A final verdict, or stuck work, for Events and webhooks."""

    pod: PodRef
    verdict: Verdict
    episode: str | None
    """None for a verdict."""
    parent: Owner | None
    """Its owner's owner."""
    suspended: bool
    """The pod was deleted because its owner is suspended."""
    labels: dict[str, str]
    deleted: bool
    finished_by_lastcall: bool
    ended_at: float
    seen_at: float
    receivers: list[str]
    """The fingerprints of those to send it to."""

@final
class Receiver:
    """Which reports a webhook wants. No namespaces means all."""

    def __new__(
        cls, fingerprint: str, *, failures_only: bool, stuck: bool, namespaces: list[str], workloads: bool = False
    ) -> Self: ...
    def covers(self, namespace: str) -> bool: ...

@final
class Notice:
    """A warning, for an Event and the log."""

    pod: PodRef
    reason: str
    summary: str
    message: str
    at: float

@final
class Opening:
    """A pod has become stuck. It is handed over again whenever somebody else is to hear of that."""

    pod: PodRef
    episode: str
    """Its ID, which is the same on every replica."""
    finding: str
    note: str | None
    """For an Event."""
    insight: int
    """How much the stacks have added. Each step is worth another Event."""
    report: Report | None
    """For the webhooks."""

@final
class Stalled:
    """An owner has become stuck, with no pod to show for it. It is handed over again to a new leader."""

    namespace: str
    owner: Owner
    top: Owner | None
    """The topmost of its own owners."""
    episode: str
    finding: Finding
    seen_at: float
    dry_run: bool
    receivers: list[str]

@final
class Closing:
    owner: Owner | None
    """That of the pod."""
    episode: str
    finding: str
    seconds: float

@final
class Stop:
    """A container instance for the agent to stop."""

    pod: PodRef
    container: str
    id: str
    signal: str
    grace: float
    with_kubelet: bool
    """The kubelet is stopping it too: it runs the preStop hook, then signals PID 1."""
    ended_at: float | None
    """When the verdict was recorded."""
    hook: Literal["exec", "sleep", "opaque"] | None
    hook_seconds: int
    exec_probe: bool
    restart: bool
    forced: bool
    """A clean exit would not be restarted, so PID 1 must be killed."""

WorkItem: TypeAlias = Finish | Report | Notice | Opening | Stalled | Closing | Stop

@final
class Batch:
    work: list[WorkItem]
    unreadable: list[str]
    """Complaints about objects that could not be read."""
    events: int
    error: tuple[int, str] | None
    """The code and message of a watch's ERROR event. Damaged bytes have code 0."""

@final
class WatchState(Enum):
    OFF = cast(WatchState, ...)
    """Not watched at all, so what depends on it is done without."""
    DOWN = cast(WatchState, ...)
    LIVE = cast(WatchState, ...)

@final
class Feed:
    """One reflector's way into a store. Chunks may be protobuf or JSON, split anywhere."""

    def __new__(cls, kind: Engine | str, scope: int) -> Self:
        """A name is "pods", "events", "owners' events", "nodes" or "namespaces"."""
    def begin_list(self, store: Store) -> None: ...
    def begin_page(self) -> None: ...
    def end_page(self, store: Store) -> str:
        """Returns the continue token. The last page drops the objects that the list did not show."""
    def begin_watch(self) -> None: ...
    def feed(self, store: Store, chunk: bytes, now: _Now) -> Batch: ...
    def set_watch_state(self, store: Store, state: WatchState, now: _Now) -> None: ...
    @property
    def resource_version(self) -> str: ...

@final
class Query:
    endpoint: str
    """Under /api/v1/."""
    parameters: dict[str, str]
    is_optional: bool
    """Without its answer a finding is only dated later, or an XID is missed."""

@final
class Inquiry:
    """One round of queries to Prometheus, about a store's running pods. A mistake is a ValueError."""

    def __new__(cls, store: Store, matchers: str, now: float) -> Self: ...
    @staticmethod
    def check_matchers(matchers: str) -> None: ...
    @staticmethod
    def error_in(body: bytes) -> str | None:
        """What the body of an HTTP error says, if it is in the API's own form."""
    def next_query(self) -> Query | None: ...
    def take_answer(self, store: Store, body: bytes) -> None: ...
    def end(self, store: Store) -> str | None:
        """Hands the store its signals. Returns what the answers leave in the dark."""

@final
class Store:
    """The watched pods, in a number of scopes, and the facts around them."""

    @staticmethod
    def for_controller(
        policy: Policy,
        scopes: int,
        name: str,
        receivers: list[Receiver],
        horizon: float,
        *,
        selector: Selector | None = None,
        passes_on_output: bool = False,
        keeps_history: bool = False,
    ) -> Store: ...
    @staticmethod
    def for_agent(policy: Policy, scopes: int) -> Store: ...
    @staticmethod
    def for_observer(
        policy: Policy,
        scopes: int = 1,
        *,
        namespaces: list[str] = ...,
        selector: Selector | None = None,
        only_findings: bool = False,
        keeps_ended: bool = False,
    ) -> Store:
        """It hands no work over. `keeps_ended` holds on to a pod or an owner that is deleted after it has ended."""
    def learn(self, data: bytes) -> None:
        """Takes in the facts of a whole input: JSON as people save it, or a protobuf response."""
    def add(self, data: bytes, now: float) -> list[str]:
        """Judges its pods too. Returns complaints about those that could not be read."""
    @staticmethod
    def needs_siblings(data: bytes, *, with_signals: bool) -> bool:
        """Whether it has a pod that cannot be judged without the others of its owner."""
    def expect_signals(self) -> None:
        """Before it has any pod."""
    def note_failed_inquiry(self) -> None:
        """What is known stays for a while, but ends nothing."""
    @property
    def signals_period(self) -> float: ...
    def note_every_node_is_known(self) -> None:
        """A node that it has not been given is then taken to be gone."""
    @property
    def pod_count(self) -> int: ...
    @property
    def lacks(self) -> list[str]:
        """The kinds of fact that it has had none of."""
    @property
    def instead_of_work(self) -> str | None:
        """A kind that it was given in place of any pod or owner."""
    def take_verdicts(self, now: float) -> list[Verdict]: ...
    def chain(
        self, targets: Sequence[tuple[Engine | None, str]], now: float, *, take: bool
    ) -> tuple[list[Link], list[Verdict], list[int]]:
        """The owners, the pods, and the places of the targets that are missing. `take` saves copying the verdicts."""
    def take_changes(
        self, targets: Sequence[tuple[Engine | None, str]], now: float, *, afresh: bool = False
    ) -> list[tuple[int, list[int], Verdict | None]]:
        """For each pod that has been judged since the last call, or for all at first: its number, the places of the
        targets that it is under, and its verdict. That is None if it has gone, or is under none."""
    def owners_around(self, uid: str, now: float) -> list[Link]:
        """That owner, and those below and above it."""
    def selected_work(self, engine: Engine | None) -> list[tuple[Engine | None, str]]:
        """What its selector covers, by the labels of an owner or of a pod. Each will end."""
    def audit(self, now: float) -> list[Row]:
        """Dearest first."""
    def take_incidents(self) -> tuple[list[Incident], list[str]] | None:
        """Those that it was given and selects, and complaints about unreadable ones. None if it was given none."""
    def stacks(self, target: tuple[Engine | None, str], now: float) -> list[tuple[str, str]]:
        """For each of its hung gangs: the sentence, and the groups as JSON."""
    def stuck_now(self, now: float) -> list[Incident]:
        """The stuck work, as the open incidents that a controller would keep of it."""
    def ending(self, uid: str, now: float) -> tuple[bool, str, str] | None:
        """Whether the work of a pod or an owner succeeded, with the reason and the message; once that is certain."""
    def set_policy(self, policy: Policy) -> None:
        """Every pod is judged afresh, by the next calls of `wake`."""
    def wake(self, now: _Now, limit: int) -> list[WorkItem]:
        """Judges again up to `limit` pods whose time has come, or around which something has changed."""
    def work(self, uid: str, now: _Now) -> list[WorkItem]:
        """All that the pod needs now."""
    def backlog(self) -> list[str]:
        """The UID of every pod that needs something, half-finished ones first, and then of each stuck owner."""
    def sees(self, uid: str) -> bool:
        """Whether the pod's watch is live."""
    def first_time(self, uid: str, what: str) -> bool:
        """True once for each pod and `what`."""
    def is_ending(self, uid: str) -> bool:
        """It has a recorded verdict, is being deleted, has ended or is gone."""
    def report_mark(self, uid: str) -> tuple[str, str] | None:
        """The pod's resource version, and the message of its `lastcall/Reported`."""
    def sidecars_to_convert(
        self, pod: bytes, namespace: str, selector: Selector, minor: int
    ) -> tuple[list[str], bool] | None:
        """Of a pod that is being admitted, in starting order, and whether it is a dry run. None if it is off."""
    def veto_among(self, page: bytes, failed: str, failed_at: float, now: float) -> Veto | None:
        """What a page of a Job's pods has against failing the Job for the one with the UID `failed`."""
    def has_work_of(self, page: bytes, gangs: list[str], idleness: str | None, now: float) -> bool:
        """Whether a page has a pod of the gang with this ID that runs, and is not known to be hung."""
    def hang_targets(self, now: float) -> Targets: ...
    def awaits_owner(self, uid: str, now: float) -> bool:
        """Whether the pod has an owner that is yet to be heard of."""
    def note_refused_deadline(self, uid: str, now: float) -> None:
        """The pod is ended another way if it may be, and its deadline is tried again if not."""
    def note_no_gate(self, uid: str) -> None:
        """The pod then counts as one that lastcall is not about to end."""
    def teardowns(self, node: str, now: float) -> Teardowns: ...
    def longest_teardown(self, node: str, now: float) -> float:
        """The seconds that the slowest of them may take in all."""
    @property
    def wanted_engines(self) -> list[Engine]:
        """The kinds of owner that it takes to judge the work so far."""
    @property
    def next_wake(self) -> float | None: ...
    @property
    def oldest_overdue(self) -> float | None: ...
    @property
    def oldest_kubelet(self) -> int | None:
        """Its minor version."""
    @property
    def by_verdict(self) -> dict[str, int]: ...
    @property
    def stuck(self) -> dict[str, int]:
        """Pods, by finding."""
    @property
    def stuck_workloads(self) -> dict[tuple[str, str], int]:
        """By namespace and finding."""
    @property
    def held(self) -> dict[str, float]:
        """What the stuck pods hold, in cores, bytes and counts."""
    @property
    def lingering(self) -> int: ...
    @property
    def overstaying(self) -> int: ...

_Amounts: TypeAlias = dict[str, float]

@final
class Incident:
    """As it is stored."""

    namespace: str
    name: str
    owners: list[tuple[str, str, str]]
    """The kind, KIND/NAME and UID of each: the topmost, then the topmost that ends, then any others."""
    labels: dict[str, str]
    finding: str
    words: tuple[str, str]
    """The message and the hint."""
    pods: tuple[list[str], int, list[str]]
    """The first names, the count, and the culprits."""
    times: tuple[float, float, float | None, float | None]
    """`since`, `seenAt`, `until` and `overBy`."""
    expires: float | None
    ending: tuple[Literal["open", "recovered", "ended", "wouldEnd", "deleted"], str | None, str | None]
    """With `afterwards` and `outcome`."""
    verdict: FinalVerdict | None
    held: tuple[_Amounts, _Amounts]
    """The most at once, and what was freed."""
    usage: list[tuple[str, _Amounts, _Amounts]]
    """Each node, with what was held there times its seconds, and what still is."""
    installation: tuple[str, bool]
    """With whether it was a dry run."""
    dropped: dict[str, int]
    """How many others of its namespace were not kept, by day."""
    @staticmethod
    def read_all(page: bytes) -> list[Incident]:
        """Passes over those that cannot be read."""
    @staticmethod
    def is_a_gpu(resource: str) -> bool: ...

@final
class FinalVerdict:
    pod: str
    at: float
    succeeded: bool
    reason: str
    message: str
    container: str | None
    exit_code: int | None
    retryable: bool | None
    by_lastcall: bool
    dry_run: bool

@final
class IncidentWrite:
    incident: Incident
    body: str
    """JSON, to be applied."""

@final
class Alert:
    """What a webhook hears of a whole workload."""

    news: Literal["stuck", "recovered", "succeeded", "failed"]
    id: str
    at: float
    is_new: bool
    """No stored incident shows that an earlier leader knew of it."""
    namespace: str
    owner: Owner
    top: Owner | None
    labels: dict[str, str]
    reason: str | None
    message: str
    incident: Incident | None

@final
class Ledger:
    """Has a leader's store keep incidents. With no `retention`, they only serve the alerts."""

    def __new__(cls, store: Store, installation: str, *, dry_run: bool, retention: float | None) -> Self: ...
    def adopt(self, incident: Incident, now: float) -> None:
        """Goes on with one that an earlier leader has written, if it may still change."""
    def review(self, now: float, limit: int) -> tuple[list[Alert], bool]:
        """Looks at about `limit` pods. Also says whether there is more to do at once."""
    def next_write(self) -> IncidentWrite | None: ...
    def settle(self, write: IncidentWrite, *, is_worth_a_retry: bool) -> bool:
        """True if it will be handed over again."""
    def write_all_again(self) -> None: ...
    def take_overflow(self) -> int:
        """How much trouble there was no room to follow, since this was last asked."""

@final
class Teardowns:
    """Those of one node."""

    awaited: list[str]
    """The UIDs of the pods that a binding has to wait for."""
    in_doubt: bool
    """There may be others that are yet to be heard of."""
    overdue: bool
    """One is past waiting for, and its pod still holds its room."""

@final
class Newcomer:
    """What decides a pod's turn at the gate."""

    priority: int
    scheduler: str
    @staticmethod
    def read(pods: bytes) -> Newcomer | None:
        """The one pod of a list. None if it is gone, or waits for no node."""

@final
class Room:
    """One node, as its kubelet counts it. Each `pods` is the answer to a list."""

    def __new__(cls, node: bytes, pods: bytes, now: float) -> Self: ...
    @property
    def has_teardown(self) -> bool: ...
    def expect(self, pods: bytes) -> None: ...
    def admit(self, pods: bytes) -> str | None:
        """Counts the one pod in if it fits, and otherwise names what it lacks."""

@final
class Selector:
    def __new__(cls, text: str) -> Self: ...

@final
class Process:
    """A live process of a container."""

    pid: int
    name: str
    age: float
    """In seconds, when it was found."""
    started_by_runtime: bool
    """Started by the runtime: the container's first process, a hook, a probe or an exec."""

@final
class Scanner:
    def __new__(cls, root: str | PathLike[str], cgroups: str | PathLike[str] | None = None) -> Self:
        """The host's `cgroups` make the first scan quicker."""
    def containers(self) -> list[tuple[str, str | None, list[int]]]:
        """Each container's ID, pod UID and live PIDs."""
    def processes(self, container_id: str, pod_uid: str) -> list[Process]:
        """Oldest first."""
    def usage(self, pids: list[int]) -> tuple[float, int | None]:
        """The CPU seconds that these processes of one container have used, and the bytes that their pod has moved."""
    def is_sandbox(self, process: Process) -> bool: ...
    def signal(self, process: Process, number: int) -> bool:
        """Sends through a pidfd, if the process is still the one found, in that container and pod."""
    def open_pidfd(self, process: Process) -> int | None:
        """The caller closes it. None if the process is gone."""
    @property
    def root(self) -> Path: ...
    @property
    def shares_our_pids(self) -> bool: ...
    @property
    def reads(self) -> int:
        """How many files have been opened."""

@final
class Targets:
    """The pods for a detector to sample, apart from the store."""

    def __len__(self) -> int: ...

@final
class Statement:
    """What to write into a pod's `lastcall/Hung` and `lastcall/HangDetails`."""

    pod: PodRef
    kind: Literal["hung", "still hung", "moved", "not hung"]
    """For one that may have moved, only the stacks are to be read again."""
    reason: Literal["Idle", "Silent", "NoProgress"] | None
    evidence: str
    details: str
    """As they are before any stack is read."""
    wants_stacks: bool

@final
class StackReader:
    def __new__(cls, *, proc: str | PathLike[str], py_spy: str | PathLike[str] | None) -> Self: ...
    def read(self, statement: Statement) -> tuple[str, str | None]:
        """Its details with the stacks of now, and why one could not be read. It can take 20s."""

@final
class Detector:
    def __new__(
        cls,
        *,
        proc: str | PathLike[str],
        pod_logs: str | PathLike[str],
        cgroups: str | PathLike[str],
        reads_stacks: bool = False,
        dry_run: bool = False,
    ) -> Self: ...
    def sample(self, targets: Targets, now: float) -> tuple[list[Statement], float]:
        """Samples the pods that are due, on a steady clock. Also returns the seconds until another is."""

def continue_token(page: bytes) -> str: ...
def yaml_to_json(text: bytes) -> bytes:
    """One line for each document. Raises ValueError with a whole complaint."""

def release_free_memory() -> None:
    """Gives the kernel back what the allocator holds unused."""

def exit_when_out_of_memory(line: str, code: int) -> None:
    """From now on, the core writes `line` to stderr and exits where it would abort."""

def status_message(body: bytes) -> str | None:
    """The message of a metav1.Status, in either format."""

def to_json(verdicts: list[Verdict]) -> str: ...

@final
class RestartRequest:
    uid: str
    node: str
    is_labelled: bool
    key: str
    """Of the annotation that asks for it, whose value is the container's `instance`."""
    instance: str
    forced: bool
    """PID 1 must be killed."""

def plan_restart(pod: bytes, container: str) -> RestartRequest: ...
def instances(pods: bytes) -> list[tuple[str, str, str, str, bool]]:
    """The namespace, pod, name and ID of each container that has one, and whether it runs."""

def parse_duration(text: str) -> float | None: ...
def format_duration(seconds: float) -> str: ...
def format_age(seconds: float) -> str:
    """As kubectl shows one: 45s, 5m30s, 19h, 3d4h."""

def inert(text: str) -> str:
    """One line, with control characters turned into visible escapes."""

def without_credentials(text: str) -> str:
    """Each URL in it loses its user, password and query."""

def check_pidfd() -> None: ...
