"""Groups of flags that several commands share, and the settings that they become."""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import click

from lastcall.cli.types import Address, Duration, Flag, Name
from lastcall.errors import InputError
from lastcall.library.policy import Policy

if TYPE_CHECKING:
    from lastcall.kube.credentials import Connection
    from lastcall.kube.watch import Selection
    from lastcall.telemetry.server import Addresses

Callback = TypeVar("Callback", bound=Callable[..., Any])
Values = dict[str, Any]

flag = partial(click.option, cls=Flag)


def group(*options: Callable[[Any], Any]) -> Callable[[Callback], Callback]:
    def apply(command: Callback) -> Callback:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


connection_flags = group(
    flag(
        "--kubeconfig",
        metavar="FILE",
        help="Default: $KUBECONFIG, then the pod's service account, then ~/.kube/config.",
    ),
    flag("--context", help="The kubeconfig context. Default: its current one."),
)

selection_flags = group(
    flag("--namespace", "-n", type=Name(), multiple=True, help="Watch only this namespace. Repeatable. Default: all."),
    flag(
        "--exclude-namespace",
        multiple=True,
        default=["kube-system"],
        metavar="NAME",
        help='Never watch this namespace. Repeatable; "" excludes none.',
    ),
    flag(
        "--selector",
        "-l",
        default="lastcall/enabled=true",
        help="The label selector of the pods to watch. Empty means every pod.",
    ),
)

policy_flags = group(
    flag("--sidecar", multiple=True, metavar="GLOB", help="Containers with this name are sidecars. Repeatable."),
    flag(
        "--fail-fast", is_flag=True, help="Fail a pod on one main container's failure, even while another is at work."
    ),
    flag(
        "--drain",
        type=Duration(),
        help="Time for sidecars to flush after main exits. Default: 15s, or 3s if only known ones are left.",
    ),
    flag(
        "--image-pull-grace",
        type=Duration(off=True),
        default="5m",
        help="How long an image error may last; three times that if throttled.",
    ),
    flag(
        "--start-grace",
        type=Duration(off=True),
        default="5m",
        help="How long a start error or a native sidecar's crash loop may last.",
    ),
    flag("--unschedulable-grace", type=Duration(off=True), default="off", help="How long a pod may be unschedulable."),
    flag(
        "--pending-grace",
        type=Duration(off=True),
        default="off",
        help="How long a scheduled pod may go with nothing of its own started.",
    ),
)


def finishing_flags(*, hidden: bool) -> Callable[[Callback], Callback]:
    return group(
        flag(
            "--finish-by",
            type=click.Choice(["phase", "signal"]),
            default="phase",
            hidden=hidden,
            help="How to end a pod. signal needs the agent.",
        ),
        flag(
            "--max-termination-grace",
            type=Duration(off=True),
            default="5m",
            hidden=hidden,
            help="Write no phase while containers run in a pod with a longer grace period.",
        ),
        flag(
            "--max-failures-per-minute",
            type=click.IntRange(0),
            default=20,
            metavar="N",
            hidden=hidden,
            help="How many verdicts from a grace to act on, for each namespace.",
        ),
    )


daemon_flags = group(
    flag("--metrics-bind-address", type=Address(), default=":8080", help="Where to serve /metrics. 0 turns it off."),
    flag(
        "--health-probe-bind-address",
        type=Address(),
        default=":8081",
        help="Where to serve /healthz and /readyz. 0 turns them off.",
    ),
    flag("--logging-format", type=click.Choice(["text", "json"]), default="text", help="Logs go to standard error."),
)

output_option = click.option(
    "--output", "-o", type=click.Choice(["table", "json"]), default="table", help="The format."
)


def connection(values: Values) -> "Connection":
    from lastcall.kube.credentials import Connection

    return Connection(values["kubeconfig"], values["context"])


def selection(values: Values) -> "Selection":
    from lastcall.kube.watch import Selection

    context = click.get_current_context()
    parameter = next(parameter for parameter in context.command.params if parameter.name == "exclude_namespace")
    excluded = tuple(Name().convert(name, parameter, context) for name in values["exclude_namespace"] if name)
    named = tuple(dict.fromkeys(values["namespace"]))
    # Naming kube-system overrides its exclusion by default, but not one that was asked for.
    if named and context.get_parameter_source("exclude_namespace") != click.core.ParameterSource.DEFAULT:
        named = tuple(name for name in named if name not in excluded)
        if not named:
            raise InputError("--exclude-namespace excludes every --namespace")
    return Selection(named, excluded, values["selector"])


def policy(values: Values) -> Policy:
    def spelled(name: str) -> str | None:
        return None if values[name] in (None, math.inf) else f"{values[name]:f}s"

    return Policy(
        sidecars=values["sidecar"],
        fail_fast=values["fail_fast"],
        drain=spelled("drain"),
        image_pull_grace=spelled("image_pull_grace"),
        start_grace=spelled("start_grace"),
        unschedulable_grace=spelled("unschedulable_grace"),
        pending_grace=spelled("pending_grace"),
        finish_by=values["finish_by"],
    )


def addresses(values: Values) -> "Addresses":
    from lastcall.telemetry.server import Addresses

    return Addresses(values["metrics_bind_address"], values["health_probe_bind_address"])
