from dataclasses import dataclass

from lastcall.admission.settings import AdmissionSettings
from lastcall.election.timings import ElectionSettings
from lastcall.incidents.settings import HistorySettings
from lastcall.kube.credentials import Connection
from lastcall.kube.selection import Selection
from lastcall.library.policy import Policy
from lastcall.notify.settings import ReportSettings
from lastcall.signals.settings import Prometheus
from lastcall.telemetry.server import Addresses


@dataclass(frozen=True)
class ControllerSettings:
    name: tuple[str | None, str]
    """The namespace, if one is given, and the name of its Lease, even if it takes none."""
    connection: Connection
    selection: Selection
    policy: Policy
    dry_run: bool
    allow_ungated: bool
    api_qps: float
    election: ElectionSettings | None
    admission: AdmissionSettings | None
    reports: ReportSettings
    history: HistorySettings | None
    prometheus: Prometheus | None
    addresses: Addresses

    @property
    def serves_gate(self) -> bool:
        return self.admission is not None and self.admission.gate and not self.dry_run
