"""What the Python functions share. The client is imported only by a call that needs it."""

import logging
from collections.abc import Coroutine
from datetime import UTC, datetime
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from lastcall import _core
from lastcall.errors import InputError, LastcallError, require
from lastcall.library.effective_policy import NONE, EffectivePolicy, Overrides
from lastcall.library.policy import Policy, require_policy
from lastcall.signals.settings import Prometheus

if TYPE_CHECKING:
    from lastcall.kube.credentials import Connection

Result = TypeVar("Result")
File: TypeAlias = str | PathLike[str]

DEFAULT_POLICY = Policy()
LOGGER = logging.getLogger("lastcall")


def overrides_of(policy: Policy | None, installation: str | None) -> Overrides:
    """A policy takes the place of the installed one, as there is no telling which of its settings were meant."""
    require_policy(policy)
    require_text(installation=installation)
    if policy and installation not in (None, NONE):
        raise InputError("pass either policy or installation")
    return Overrides(policy or DEFAULT_POLICY, installation=NONE if policy else installation)


def connection_of(kubeconfig: File | None, context: str | None, client: object) -> "Connection":
    from lastcall.kube.credentials import Connection

    require_text(context=context)
    return Connection(kubeconfig, context, client=client)


def prometheus_of(prometheus: str | Prometheus | None) -> Prometheus | None:
    require("prometheus", prometheus, str | Prometheus | None, "a URL or a lastcall.Prometheus")
    return Prometheus(prometheus) if isinstance(prometheus, str) else prometheus


async def installed(
    overrides: Overrides, kubeconfig: File | None, context: str | None, client: object
) -> EffectivePolicy:
    from lastcall.library.live import effective_of

    effective = await effective_of(overrides, connection_of(kubeconfig, context, client))
    warn(effective.remark)
    return effective


def warn(*problems: str | None) -> None:
    for problem in filter(None, problems):
        LOGGER.warning("%s", _core.inert(problem))


def require_text(**arguments: object) -> None:
    for name, value in arguments.items():
        require(name, value, str | None, "text")


def moment(now: datetime | None) -> datetime:
    require("now", now, datetime | None, "a datetime")
    if now is not None and now.utcoffset() is None:
        raise InputError("now must have a time zone")
    return now or datetime.now(UTC)


def run(work: Coroutine[Any, Any, Result]) -> Result:
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        work.close()
        raise LastcallError(
            "this would block the event loop that is running; await its twin, such as audit_async or wait_async"
        )
    return asyncio.run(work)
