"""Verdicts and findings for Kubernetes batch pods: the same ones that the controller acts on."""

import importlib
from typing import TYPE_CHECKING

from lastcall._core import Verdict, __version__
from lastcall.errors import InputError, LastcallError

if TYPE_CHECKING:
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

# Each is imported when it is first asked for, as a daemon needs none of them and would keep them all.
_MODULES = {
    "lastcall.library.audit": ("StuckWork", "audit", "audit_async"),
    "lastcall.library.classify": ("UnreadablePodsError", "classify"),
    "lastcall.library.costs": ("Group",),
    "lastcall.library.history": ("history", "history_async"),
    "lastcall.library.incident": ("FinalVerdict", "Incident"),
    "lastcall.library.outcome": ("Failure", "WaitResult"),
    "lastcall.library.policy": ("Policy",),
    "lastcall.library.report": ("Report", "report", "report_async"),
    "lastcall.library.wait": ("wait", "wait_async"),
    "lastcall.signals.settings": ("Prometheus",),
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # A type checker would take any name for one.

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return globals().setdefault(name, getattr(importlib.import_module(module), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
