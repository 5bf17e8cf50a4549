"""Verdicts and findings for Kubernetes batch pods: the same ones that the controller acts on."""

from lastcall._core import Verdict, __version__
from lastcall.errors import InputError, LastcallError
from lastcall.library.audit import StuckWork, audit, audit_async
from lastcall.library.classify import UnreadablePodsError, classify
from lastcall.library.costs import Group
from lastcall.library.history import history, history_async
from lastcall.library.incident import FinalVerdict, Incident
from lastcall.library.outcome import Failure, WaitResult
from lastcall.library.policy import Policy
from lastcall.library.report import Report, report, report_async
from lastcall.library.wait import wait, wait_async
from lastcall.signals.settings import Prometheus

__all__ = [
    "Failure",
    "FinalVerdict",
    "Group",
    "Incident",
    "InputError",
    "LastcallError",
    "Policy",
    "Prometheus",
    "Report",
    "StuckWork",
    "UnreadablePodsError",
    "Verdict",
    "WaitResult",
    "__version__",
    "audit",
    "audit_async",
    "classify",
    "history",
    "history_async",
    "report",
    "report_async",
    "wait",
    "wait_async",
]
