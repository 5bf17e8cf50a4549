"""`lastcall.wait`."""

from datetime import timedelta

from lastcall import _core
from lastcall.errors import InputError, require
from lastcall.library import arguments
from lastcall.library.arguments import File
from lastcall.library.look import Query
from lastcall.library.outcome import WaitResult
from lastcall.library.policy import Policy
from lastcall.library.target import KINDS_THAT_END, parse_all
from lastcall.signals.settings import Prometheus

DEFAULT_TIMEOUT = "168h"
MAX_LOG_TAIL = 1000


def wait(
    target: str,
    *,
    namespace: str | None = None,
    timeout: timedelta | str | float | None = None,
    fail_on_stuck: bool = False,
    log_tail: int = 0,
    policy: Policy | None = None,
    installation: str | None = None,
    prometheus: str | Prometheus | None = None,
    kubeconfig: File | None = None,
    context: str | None = None,
    client: object = None,
) -> WaitResult:
    """Waits for KIND/NAME, such as "job/report", by default for up to a week. Its progress is logged as info.

    A failure of the work is a result. Raises LastcallError if the object cannot be found or watched.
    """
    return arguments.run(
        wait_async(
            target,
            namespace=namespace,
            timeout=timeout,
            fail_on_stuck=fail_on_stuck,
            log_tail=log_tail,
            policy=policy,
            installation=installation,
            prometheus=prometheus,
            kubeconfig=kubeconfig,
            context=context,
            client=client,
        )
    )


async def wait_async(
    target: str,
    *,
    namespace: str | None = None,
    timeout: timedelta | str | float | None = None,
    fail_on_stuck: bool = False,
    log_tail: int = 0,
    policy: Policy | None = None,
    installation: str | None = None,
    prometheus: str | Prometheus | None = None,
    kubeconfig: File | None = None,
    context: str | None = None,
    client: object = None,
) -> WaitResult:
    """As `wait`. It can be cancelled, which leaves the work as it is."""
    from lastcall.library.waiter import Terms, wait_for

    require("target", target, str, 'text such as "job/report"')
    require("log_tail", log_tail, int, "a number of lines")
    arguments.require_text(namespace=namespace)
    if not 0 <= log_tail <= MAX_LOG_TAIL:
        raise InputError(f"log_tail must be from 0 to {MAX_LOG_TAIL}")
    if len(targets := parse_all(target.split(), KINDS_THAT_END)) != 1:
        raise InputError('target must name one object, such as "job/report"')
    seconds = _seconds(DEFAULT_TIMEOUT if timeout is None else timeout)
    terms = Terms(seconds, fail_on_stuck, log_tail, say=arguments.LOGGER.info, warn=arguments.warn)
    query = Query((namespace,) if namespace else (), targets=targets, prometheus=arguments.prometheus_of(prometheus))
    overrides, connection = (
        arguments.overrides_of(policy, installation),
        arguments.connection_of(kubeconfig, context, client),
    )
    ((_, result),) = await wait_for(query, overrides, connection, terms)
    return result


def _seconds(timeout: timedelta | str | float) -> float:
    require("timeout", timeout, timedelta | str | float | int, "a timedelta, seconds or a duration such as 90s")
    if not isinstance(timeout, str):
        return timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
    if (seconds := _core.parse_duration(timeout)) is None:
        raise InputError(f"timeout is {timeout!r}, but must be a duration such as 90s or 1h30m")
    return seconds
