from dataclasses import dataclass

from lastcall.election.timings import ElectionSettings
from lastcall.kube.credentials import Connection
from lastcall.kube.watch import Selection
from lastcall.library.policy import Policy
from lastcall.report.settings import ReportSettings
from lastcall.telemetry.server import Addresses


@dataclass(frozen=True)
class Limits:
    max_termination_grace: float
    """Infinite is `off`."""
    max_failures_per_minute: int


@dataclass(frozen=True)
class ControllerSettings:
    connection: Connection
    selection: Selection
    policy: Policy
    limits: Limits
    dry_run: bool
    api_qps: float
    election: ElectionSettings | None
    reports: ReportSettings
    addresses: Addresses
