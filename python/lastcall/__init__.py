"""Verdicts for Kubernetes batch pods: the same ones that the controller acts on."""

from lastcall._core import Verdict, __version__
from lastcall.errors import InputError
from lastcall.library.classify import UnreadablePodsError, classify
from lastcall.library.policy import Policy

__all__ = ["InputError", "Policy", "UnreadablePodsError", "Verdict", "__version__", "classify"]
