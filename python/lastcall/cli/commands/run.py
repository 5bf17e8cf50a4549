import math
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lastcall.cli import options, process, settings
from lastcall.cli.options import Values, flag, group
from lastcall.cli.types import Address, Command, Duration, Name, Period
from lastcall.errors import InputError
from lastcall.incidents.settings import HistorySettings

if TYPE_CHECKING:
    from lastcall.admission.settings import AdmissionSettings
    from lastcall.election.timings import ElectionSettings
    from lastcall.notify.settings import ReportSettings

_acting_flags = group(
    flag(
        "--dry-run",
        is_flag=True,
        help="Log and count what would be done. Without --history it writes nothing, and takes no Lease.",
    ),
    flag(
        "--allow-ungated",
        is_flag=True,
        help="Write a pod's phase even without the gate and the admission policy. A full node then rejects other pods.",
    ),
    flag(
        "--kube-api-qps",
        type=click.FloatRange(0),
        default=100,
        metavar="N",
        help="Limit requests a second: N to finish pods, N for reports, and N/4 each for retries and for history. "
        "0 is no limit.",
    ),
)

_election_flags = group(
    flag(
        "--leader-elect/--no-leader-elect",
        default=True,
        help="Elect one leader among the replicas. Only the leader changes anything.",
    ),
    flag(
        "--leader-elect-lease-duration",
        type=Duration(),
        default="15s",
        help="How long the other replicas wait, after the leader's last renewal, before they take over.",
    ),
    flag(
        "--leader-elect-renew-deadline",
        type=Duration(),
        default="10s",
        help="How long the leader goes on without a renewal before it exits.",
    ),
    flag("--leader-elect-retry-period", type=Duration(), default="2s", help="How often the leader renews the Lease."),
    flag("--leader-elect-resource-name", type=Name(), default="lastcall", help="The Lease's name."),
    flag(
        "--leader-elect-resource-namespace",
        type=Name(),
        help="The Lease's namespace. Default: the pod's own, or the context's.",
    ),
)

_admission_flags = group(
    flag(
        "--admission-cert-dir",
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="Serve the admission webhooks, with the tls.crt and tls.key in this folder. They may be rotated.",
    ),
    flag(
        "--admission-bind-address",
        type=Address(),
        default=":9443",
        help="Where to serve the admission webhooks. 0 turns them off.",
    ),
    flag(
        "--admission-gate/--no-admission-gate",
        default=True,
        help="Make a new pod wait while its node is still stopping one that lastcall has finished.",
    ),
)

_report_flags = group(
    flag(
        "--webhook-url",
        multiple=True,
        metavar="URL",
        help="POST each pod's outcome here. Repeatable. Options after a # override the next seven flags for this URL.",
    ),
    flag(
        "--webhook-format",
        type=click.Choice(["cloudevents", "slack"]),
        default="cloudevents",
        help="The format of webhook messages.",
    ),
    flag("--webhook-failures-only", is_flag=True, help="Send no message for a pod that succeeded."),
    flag("--webhook-stuck", is_flag=True, help="Also tell of stuck work that lastcall will not end."),
    flag(
        "--webhook-workloads",
        is_flag=True,
        help="Tell of whole workloads in place of pods: when one is stuck, has recovered, and has failed or succeeded.",
    ),
    flag(
        "--webhook-secret-file",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Sign each body with HMAC-SHA256 under the key in this file.",
    ),
    flag(
        "--webhook-token-file",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Send the bearer token in this file.",
    ),
    flag(
        "--webhook-ca-file",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Also trust these certificates when calling a webhook.",
    ),
    flag(
        "--webhook-timeout",
        type=Duration(zero=False),
        default="10s",
        help="How long one attempt at a webhook may take.",
    ),
    flag(
        "--webhook-concurrency",
        type=click.IntRange(1, 256),
        default=4,
        metavar="N",
        help="How many requests may be under way to each webhook at once. Slack gets one a second.",
    ),
    flag(
        "--webhook-queue-size",
        type=click.IntRange(1),
        default=10_000,
        metavar="N",
        help="How many messages may wait for each webhook.",
    ),
    flag("--cluster-name", metavar="NAME", help="Names this cluster in webhook messages."),
    flag(
        "--log-tail",
        type=click.IntRange(0, 1000),
        default=0,
        metavar="N",
        help="Add the failing container's last N lines to webhooks. Above 0, Events and the log also quote termination "
        "messages. Both can hold secrets.",
    ),
    flag(
        "--report-lookback",
        type=Duration(),
        default="15m",
        help="At start-up, also report pods that ended up to this long ago.",
    ),
)

_history_flags = group(
    flag(
        "--history/--no-history",
        default=False,
        help="Keep an Incident for each time that a workload was stuck, or was failed by lastcall.",
    ),
    flag("--history-retention", type=Period(), default="30d", help="How long an incident is kept after its end."),
    flag(
        "--history-limit",
        type=click.IntRange(1),
        default=10_000,
        metavar="N",
        help="How many incidents are kept in all.",
    ),
    flag(
        "--history-namespace-limit",
        type=click.IntRange(1),
        default=1000,
        metavar="N",
        help="How many incidents are kept in one namespace.",
    ),
)


@click.command(cls=Command)
@options.connection_flags
@options.selection_flags
@settings.flags
@_acting_flags
@_election_flags
@_admission_flags
@_report_flags
@_history_flags
@options.prometheus_flags
@options.daemon_flags
def run(**values: Any) -> None:
    """Run the controller.

    Every flag has a variable: --start-grace is LASTCALL_START_GRACE.
    """
    process.exit_on_signals()
    process.import_aiohttp_lightly()
    if not math.isfinite(values["kube_api_qps"]):
        raise InputError("--kube-api-qps must be a number")
    policy, election, reports = settings.policy(values), _election(values), _reports(values)

    from lastcall.controller import daemon
    from lastcall.controller.settings import ControllerSettings

    controller = ControllerSettings(
        name=(values["leader_elect_resource_namespace"], values["leader_elect_resource_name"]),
        connection=options.connection(values),
        selection=options.selection(values),
        policy=policy,
        dry_run=values["dry_run"],
        allow_ungated=values["allow_ungated"],
        api_qps=values["kube_api_qps"],
        election=election,
        admission=_admission(values),
        reports=reports,
        history=_history(values),
        prometheus=options.prometheus(values),
        addresses=options.addresses(values),
    )
    process.run_daemon(partial(daemon.run, controller), values["logging_format"], values["log_level"], is_busy=True)


def _election(values: Values) -> "ElectionSettings | None":
    from lastcall.election.timings import ElectionSettings, Timings

    if not values["leader_elect"]:
        return None
    timings = Timings(
        *(values[f"leader_elect_{name}"] for name in ("lease_duration", "renew_deadline", "retry_period"))
    )
    # A dry run that won the real installation's Lease would keep that from acting.
    name = values["leader_elect_resource_name"] + "-dry-run" * values["dry_run"]
    election = ElectionSettings(name, values["leader_elect_resource_namespace"], timings)
    return None if values["dry_run"] and not values["history"] else election


def _history(values: Values) -> HistorySettings | None:
    settings = HistorySettings(*(values[f"history_{name}"] for name in ("retention", "limit", "namespace_limit")))
    return settings if values["history"] else None


def _admission(values: Values) -> "AdmissionSettings | None":
    from lastcall.admission.settings import AdmissionSettings

    folder, address = values["admission_cert_dir"], values["admission_bind_address"]
    return AdmissionSettings(folder, address, values["admission_gate"]) if folder and address else None


def _reports(values: Values) -> "ReportSettings":
    from lastcall.notify.settings import ReportSettings, Webhook

    names: tuple[str, ...] = ("format", "failures_only", "stuck", "workloads", "secret_file", "token_file", "ca_file")
    names += ("timeout", "concurrency", "queue_size")
    defaults = Webhook(url="", **{name: values[f"webhook_{name}"] for name in names})
    webhooks = {webhook.fingerprint: webhook for webhook in map(defaults.at, values["webhook_url"])}
    return ReportSettings(
        tuple(webhooks.values()), values["log_tail"], values["report_lookback"], values["cluster_name"]
    )
