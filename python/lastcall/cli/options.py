"""Groups of flags that several commands share, and the settings that they become."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from lastcall.cli.types import Address, Flag, Header, Name
from lastcall.errors import InputError
from lastcall.kube.selection import DEFAULT_SELECTOR, Selection
from lastcall.signals.settings import Prometheus

if TYPE_CHECKING:
    from lastcall.kube.credentials import Connection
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
        help="The kubeconfig file. Default: $KUBECONFIG or ~/.kube/config, or else the pod's service account.",
    ),
    flag("--context", help="The kubeconfig context. Default: its current one."),
    flag("--as", metavar="USER", help="Act as this user or service account."),
    flag("--as-group", multiple=True, metavar="GROUP", help="With --as, act as a member of this group. Repeatable."),
)

namespace_selector_flag = flag(
    "--namespace-selector",
    metavar="SELECTOR",
    # One with no terms would match every namespace.
    callback=lambda _, __, text: re.sub(r"^[\s,]*$", "", text or ""),
    help="Every pod of a namespace with these labels is opted in, whatever its own labels.",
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
        default=DEFAULT_SELECTOR,
        help="The label selector of the pods to watch. Empty means every pod.",
    ),
    namespace_selector_flag,
)

prometheus_flags = group(
    flag(
        "--prometheus-url",
        metavar="URL",
        help="Find idle work and GPUs from this Prometheus. service://NAMESPACE/NAME:PORT goes through the API server.",
    ),
    flag("--prometheus-token-file", metavar="FILE", help="Send Prometheus the bearer token in this file."),
    flag("--prometheus-ca-file", metavar="FILE", help="Trust only these certificates for Prometheus."),
    flag(
        "--prometheus-header",
        type=Header(),
        multiple=True,
        help="Send Prometheus this header, such as X-Scope-OrgID=ml. Repeatable.",
    ),
    flag(
        "--prometheus-matcher",
        metavar="MATCHERS",
        help="Ask only for series with these labels, such as cluster=prod, in a store that clusters share.",
    ),
)

pod_logs_flag = flag(
    "--pod-logs-root",
    type=click.Path(path_type=Path, readable=False),
    default="/var/log/pods",
    metavar="DIR",
    help="Where the kubelet keeps the containers' logs.",
)

daemon_flags = group(
    flag("--metrics-bind-address", type=Address(), default=":8080", help="Where to serve /metrics. 0 turns it off."),
    flag(
        "--health-probe-bind-address",
        type=Address(),
        default=":8081",
        help="Where to serve /healthz and /readyz. 0 turns them off.",
    ),
    flag(
        "--logging-format",
        type=click.Choice(["text", "json"]),
        default="text",
        help="The format of the logs, which go to standard error.",
    ),
    flag(
        "--log-level",
        type=click.Choice(["debug", "info", "warning", "error"]),
        default="info",
        help="Log only messages of this level and above.",
    ),
)


def output_option(*formats: str) -> Callable[[Callback], Callback]:
    return click.option("--output", "-o", type=click.Choice(formats), default="table", help="The output format.")


def connection(values: Values) -> "Connection":
    from lastcall.kube.credentials import Connection

    if values["as_group"] and not values["as"]:
        raise InputError("--as-group needs --as")
    if not all(name.isprintable() for name in (values["as"] or "", *values["as_group"])):
        raise InputError("--as and --as-group cannot hold control characters")
    return Connection(values["kubeconfig"], values["context"], values["as"], values["as_group"])


def selection(values: Values) -> Selection:
    context = click.get_current_context()
    parameter = next(parameter for parameter in context.command.params if parameter.name == "exclude_namespace")
    excluded = tuple(Name().convert(name, parameter, context) for name in values["exclude_namespace"] if name)
    named = tuple(dict.fromkeys(values["namespace"]))
    # Naming kube-system overrides its exclusion by default, but not one that was asked for.
    if named and context.get_parameter_source("exclude_namespace") != click.core.ParameterSource.DEFAULT:
        named = tuple(name for name in named if name not in excluded)
        if not named:
            raise InputError("--exclude-namespace excludes every --namespace")
    return Selection(named, excluded, values["selector"], values["namespace_selector"])


def addresses(values: Values) -> "Addresses":
    from lastcall.telemetry.server import Addresses

    return Addresses(values["metrics_bind_address"], values["health_probe_bind_address"])


def prometheus(values: Values) -> Prometheus | None:
    """None for a command that has no such flags, too."""
    names = ("url", "token_file", "ca_file", "header", "matcher")
    url, token_file, ca_file, headers, matcher = (values.get(f"prometheus_{name}") for name in names)
    if not url and (token_file or ca_file or headers or matcher):
        raise InputError("the other flags for Prometheus need --prometheus-url")
    return Prometheus(url, token_file, ca_file, dict(headers or ()), matcher or "") if url else None
