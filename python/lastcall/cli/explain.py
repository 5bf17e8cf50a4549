import json
from datetime import datetime
from typing import Any

import click

from lastcall import _core
from lastcall.cli import explain_owners, explain_table, looking, options, settings, terminal
from lastcall.cli.types import TargetName
from lastcall.errors import InputError, LastcallError
from lastcall.library.classify import UnreadablePodsError
from lastcall.survey.chain import Chain
from lastcall.survey.look import Query

_ONLY_JOBS = (
    "the input has Jobs but no pods, and explain judges pods. For Jobs, use: "
    "kubectl get pods,jobs,cronjobs,events -o json | lastcall audit -f -"
)
_NO_NAMESPACES = "no namespace selector matches, as the input has no namespaces. Add: kubectl get namespaces -o json"


@click.command()
@click.argument("targets", type=TargetName("pod", "job", "cronjob"), nargs=-1, metavar="[NAME | TYPE/NAME]...")
@looking.flags
@click.option("--watch", "-w", is_flag=True, help="Then show each pod again when its verdict or finding changes.")
@settings.flags
@options.connection_flags
def explain(**values: Any) -> None:
    """Show each pod's verdict, why it is not moving, and what lastcall would do. Changes nothing.

    It judges live pods or saved ones, opted in or not. job/NAME and cronjob/NAME show the chain down to their pods.
    """
    if values["selector"] and values["targets"]:
        raise InputError("-l cannot be combined with a name")
    is_at_a_set_time = click.get_current_context().get_parameter_source("now") != click.core.ParameterSource.DEFAULT
    if values["watch"] and (values["files"] or is_at_a_set_time):
        raise InputError("--watch cannot be combined with -f or --now")
    look = looking.take_a_look(values)
    if values["files"] and "namespaces" in look.survey.lacks:
        terminal.note(_NO_NAMESPACES)
    chain = Chain.of(look.survey, look.query.targets, look.query.namespaces)

    if chain.pods or chain.jobs or chain.cron_jobs or not (look.complaints or chain.missing):
        _show(chain, look.now, values)
    if look.complaints:
        raise UnreadablePodsError(look.complaints, chain.pods)
    for kind, name in chain.missing:
        if values["files"]:
            raise InputError(f"the input has no {kind} named {name}")
        raise LastcallError(f'{kind}s "{name}" not found' + (", or could not be listed" if look.unseen else ""))
    if values["files"] and not (look.survey.pods_seen or look.query.targets or "Jobs" in look.survey.lacks):
        terminal.note(_ONLY_JOBS)
    if values["watch"]:
        _watch(look.query, chain.pods, values)


def _show(chain: Chain, now: datetime, values: options.Values) -> None:
    if values["output"] in ("table", "wide"):
        parts = [explain_owners.render(chain, now)]
        if chain.pods:
            limit = values["max_failures_per_minute"]
            parts += [explain_table.render(chain.pods, now, wide=values["output"] == "wide")]
            parts += [explain_table.summary(chain.pods, now, limit)]
        terminal.show("\n\n".join(filter(None, parts)) or "No pods found.")
        return
    if values["watch"]:
        _show_changes(chain.pods, now, values["output"])
    else:
        terminal.show_data(_core.to_json(chain.pods), values["output"])
    for job in chain.jobs:
        if job.finding:
            terminal.note(f"job/{job.name} has no pods: {job.finding.message}")


def _show_changes(pods: list[_core.Verdict], now: datetime, output: str) -> None:
    """Rows; or a line of JSON, or a YAML document, for each pod."""
    if output in ("table", "wide"):
        terminal.show(explain_table.render(pods, now, wide=output == "wide", header=False))
        return
    for pod in pods:
        if output == "yaml":
            print("---")
        terminal.show_data(json.dumps(pod.to_dict()), output)


def _watch(query: Query, pods: list[_core.Verdict], values: options.Values) -> None:
    import asyncio

    from lastcall.kube.selection import Scope
    from lastcall.survey.live import connect
    from lastcall.survey.observer import Observer

    def gist(pod: _core.Verdict) -> tuple[str | None, ...]:
        return pod.namespace, pod.name, pod.verdict, pod.reason, pod.finding, pod.action, pod.hold, pod.guard

    shown = set(map(gist, pods))

    def look(survey: _core.Survey, now: datetime) -> bool:
        nonlocal shown
        pods = Chain.of(survey, query.targets).pods
        if changed := [pod for pod in pods if gist(pod) not in shown]:
            _show_changes(changed, now, values["output"])
        shown = set(map(gist, pods))
        return False

    async def watch() -> None:
        async with connect(options.connection(values), query) as (client, namespaces):
            scopes = [Scope(namespace, query.selector or "") for namespace in namespaces]
            await Observer(client, looking.policy(values), scopes, list(map(Scope, namespaces))).run(look)

    terminal.log_as_notes()
    asyncio.run(watch())
