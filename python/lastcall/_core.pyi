"""The Rust core. Times are seconds since the epoch. Bad bytes or settings raise ValueError."""

from datetime import datetime
from os import PathLike
from typing import Any, Literal, Self, final

__all__ = [
    "Batch",
    "Case",
    "Member",
    "Policy",
    "Scanner",
    "Stop",
    "Store",
    "Verdict",
    "__version__",
    "check_pidfd",
    "classify",
    "continue_token",
    "format_duration",
    "inert",
    "parse_duration",
    "plan_restart",
    "status_message",
    "to_json",
]

__version__: str

@final
class Policy:
    def __new__(cls, sidecars: list[str], tuning: dict[str, str]) -> Self:
        """`tuning` holds values as flags spell them, such as {"start-grace": "off"}."""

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
    def hold(self) -> Literal["ended", "deleting", "ending", "foreign", "draining"] | None:
        """Why the pod is not to be finished now, whatever its verdict."""
    @property
    def upcoming(self) -> str | None:
        """The reason that the pod gets when a grace runs out."""
    def to_dict(self) -> dict[str, Any]:
        """The object that `lastcall explain -o json` prints."""

@final
class Stop:
    """A container instance for the agent to stop."""

    container: str
    id: str
    signal: str
    with_kubelet: bool
    """The kubelet is stopping it too: it runs the preStop hook, then signals PID 1."""
    hook: Literal["exec", "sleep", "opaque"] | None
    hook_seconds: int
    exec_probe: bool
    restart: bool
    forced: bool
    """A clean exit would not be restarted, so PID 1 must be killed."""

@final
class Case:
    """A pod that needs something."""

    verdict: Verdict
    uid: str
    resource_version: str
    node: str
    owner: tuple[str, str, str, str] | None
    """API version, kind, name and UID."""
    labels: list[tuple[str, str]]
    step: Literal["phase", "signal", "fallback", "repair"] | None
    report: bool
    warning: Literal["Misconfigured", "SlowStart", "PhaseOverruled"] | None
    stops: list[Stop]
    since: float
    """When these needs arose."""
    from_grace: bool
    unrecoverable: bool
    running: bool
    termination_grace: float
    recorded_at: float | None
    ended_at: float
    reported_to: str
    def record(self, at: float) -> tuple[str, str]:
        """The key and value of the annotation that holds this verdict."""

@final
class Batch:
    cases: list[Case]
    odd: list[str]
    """Complaints about pods that could not be read."""
    events: int
    error: tuple[int, str] | None
    """The code and message of a watch's ERROR event. Damaged bytes have code 0."""

@final
class Store:
    """The pods of one list and watch. Chunks may be protobuf or JSON, split anywhere."""

    @staticmethod
    def for_controller(policy: Policy, webhooks: bool, horizon: float) -> Store: ...
    @staticmethod
    def for_agent(policy: Policy) -> Store: ...
    def begin_list(self) -> None: ...
    def begin_page(self) -> None: ...
    def end_page(self) -> str:
        """Returns the continue token. The last page drops the pods that the list did not show."""
    def begin_watch(self) -> None: ...
    def feed(self, chunk: bytes) -> Batch: ...
    def wake(self, limit: int) -> list[Case]:
        """Judges again up to `limit` pods whose time has come."""
    def case(self, uid: str) -> Case | None:
        """What the pod needs now, if anything."""
    def backlog(self) -> list[str]:
        """The UID of every pod that needs something, half-finished ones first."""
    def first_time(self, uid: str, mark: int) -> bool:
        """True once for each pod and bit of `mark`."""
    @property
    def resource_version(self) -> str: ...
    @property
    def next_wake(self) -> float | None: ...
    @property
    def oldest_overdue(self) -> float | None: ...
    @property
    def by_verdict(self) -> dict[str, int]: ...
    @property
    def lingering(self) -> int: ...

@final
class Member:
    """A live process of a container."""

    pid: int
    name: str
    entered: bool
    """Started by the runtime: the container's first process, a hook, a probe or an exec."""

@final
class Scanner:
    def __new__(cls, root: str | PathLike[str]) -> Self: ...
    def containers(self) -> list[tuple[str, str | None, list[int]]]:
        """Each container's ID, pod UID and live PIDs."""
    def members(self, container_id: str, pod_uid: str) -> list[Member]:
        """Oldest first."""
    def is_sandbox(self, member: Member) -> bool: ...
    def signal(self, member: Member, number: int) -> bool:
        """Sends through a pidfd, if the process is still the one found, in that container and pod."""
    def open_pidfd(self, member: Member) -> int | None:
        """The caller closes it. None if the process is gone."""
    @property
    def shares_our_pids(self) -> bool: ...
    @property
    def reads(self) -> int:
        """How many files have been opened."""

def classify(data: bytes, policy: Policy, now: float) -> tuple[list[Verdict], list[str]]:
    """The verdicts, and complaints about pods that could not be read."""

def continue_token(page: bytes) -> str: ...
def status_message(body: bytes) -> str | None:
    """The message of a metav1.Status, in either format."""

def to_json(verdicts: list[Verdict]) -> str: ...
def plan_restart(pod: bytes, container: str) -> tuple[str, str, bool]:
    """The key and value of the request's annotation, and whether PID 1 must be killed."""

def parse_duration(text: str) -> float | None: ...
def format_duration(seconds: float) -> str: ...
def inert(text: str) -> str:
    """One line, with control characters turned into visible escapes."""

def check_pidfd() -> None: ...
