import json
import math
from datetime import datetime
from typing import Any

import click

from lastcall import _core
from lastcall.cli import looking, options, settings
from lastcall.cli.render import incidents, terminal
from lastcall.cli.render import owners as owner_lines
from lastcall.cli.render import pods as pod_table
from lastcall.cli.types import TargetName
from lastcall.errors import InputError, LastcallError
from lastcall.kube.selection import Scope, Selection
from lastcall.library.changes import Changes
from lastcall.library.classify import UnreadablePodsError
from lastcall.library.look import Look
from lastcall.library.past import Past, about
from lastcall.library.target import ALL_KINDS, Target, parse_all, resource, singular

_ONLY_JOBS = (
    "the input has Jobs but no pods, and explain judges pods. For Jobs, use: "
    "kubectl get pods,jobs,cronjobs,events -o json | lastcall audit -f -"
)
_NO_NAMESPACES = "no namespace selector matches, as the input has no namespaces. Add: kubectl get namespaces -o json"


@click.command()
@click.argument("targets", type=TargetName(ALL_KINDS), nargs=-1, metavar="[NAME... | KIND/NAME... | KIND NAME...]")
@looking.flags
@click.option("--watch", "-w", is_flag=True, help="Then show each pod again when its verdict or finding changes.")
@settings.flags
@options.connection_flags
def explain(**values: Any) -> None:
    """Show each pod's verdict, why it is not moving, and what lastcall would do. Changes nothing.

    It judges live pods or saved ones, opted in or not. A workload, such as job/NAME, shows the chain down to its pods,
    and its past incidents, even once it is gone.
    """
    targets = parse_all(values["targets"], ALL_KINDS)
    if values["selector"] and targets:
        raise InputError("-l cannot be combined with a name")
    is_at_a_set_time = click.get_current_context().get_parameter_source("now") != click.core.ParameterSource.DEFAULT
    if values["watch"] and (values["files"] or is_at_a_set_time):
        raise InputError("--watch cannot be combined with -f or --now")
    look = looking.take_a_look(values, targets)
    if values["files"] and "namespaces" in look.store.lacks:
        terminal.note(_NO_NAMESPACES)
    owners, pods, missing = look.store.chain([*targets], look.now.timestamp(), take=True)
    stories = _stories(targets, owners, missing, look)

    if pods or owners or not (look.complaints or missing) or (stories and values["output"] in ("json", "yaml")):
        _show(owners, pods, look, values)
    if stories and values["output"] in ("table", "wide"):
        terminal.show("\n" * bool(pods or owners) + "\n\n".join(map("\n".join, stories.values())))
    elif stories:
        for line in (line for story in stories.values() for line in story):
            terminal.note(click.unstyle(line).strip())
    if look.complaints:
        raise UnreadablePodsError(look.complaints, pods)
    for kind, name in (targets[place] for place in missing if place not in stories):
        if values["files"]:
            raise InputError(f"the input has no {singular(kind)} named {name}")
        raise LastcallError(
            f'{resource(kind)} "{name}" not found' + (", or could not be listed" if look.unseen else "")
        )
    if values["files"] and not (look.store.pod_count or targets or "Jobs" in look.store.lacks):
        terminal.note(_ONLY_JOBS)
    if values["watch"]:
        _watch(look, pods, values)


def _stories(
    targets: tuple[Target, ...], owners: list[_core.Link], missing: list[int], look: Look
) -> dict[int, list[str]]:
    """What history has to add, by the place of a target. One that is there shows its present trouble itself."""
    past = Past.of(look, math.inf).incidents if targets else []
    uids = {Target(it.engine, it.name): it.uid for it in owners}
    stories = {}
    for place, target in enumerate(targets):
        is_gone = place in missing
        if told := [it for it in about(target, past, uids.get(target)) if is_gone or (it.until and target.engine)]:
            stories[place] = incidents.story(str(target), told, look.now, is_gone=is_gone)
    return stories


def _show(owners: list[_core.Link], pods: list[_core.Verdict], look: Look, values: options.Values) -> None:
    now, effective = look.now, look.effective
    if values["output"] in ("table", "wide"):
        parts = [owner_lines.render(owners, now)]
        if pods:
            parts += [pod_table.render(pods, now, effective.selection, wide=values["output"] == "wide")]
            parts += [pod_table.summary(pods, now, effective)]
        terminal.show("\n\n".join(filter(None, parts)) or "No pods found.")
        return
    if values["watch"]:
        _show_changes(pods, now, effective.selection, values["output"])
    else:
        terminal.show_data(_core.to_json(pods), values["output"])
    for owner in owners:
        if owner.finding:
            terminal.note(f"{singular(owner.engine)}/{owner.name}: {owner.finding.name}. {owner.finding.message}")


def _show_changes(pods: list[_core.Verdict], now: datetime, selection: Selection, output: str) -> None:
    """Rows; or a line of JSON, or a YAML document, for each pod."""
    if output in ("table", "wide"):
        terminal.show(pod_table.render(pods, now, selection, wide=output == "wide", header=False))
        return
    for pod in pods:
        if output == "yaml":
            print("---")
        terminal.show_data(json.dumps(pod.to_dict()), output)


def _watch(first: Look, pods: list[_core.Verdict], values: options.Values) -> None:
    import asyncio

    from lastcall.kube.discovery import installed
    from lastcall.library.live import connect
    from lastcall.library.observer import Observer

    query, effective = first.query, first.effective
    changes = Changes(query.targets, pods)

    def look(store: _core.Store, now: datetime) -> bool:
        if changed := changes.take(store, now):
            _show_changes(changed, now, effective.selection, values["output"])
        return False

    async def watch() -> None:
        async with connect(options.connection(values), query) as (client, namespaces):
            scopes = [Scope(namespace, query.selector or "") for namespace in namespaces]
            observer = Observer(client, effective.policy, scopes, query.prometheus)
            observer.watch_owners(await installed(client, _core.engines()))
            await observer.run(look)

    terminal.log_as_notes()
    asyncio.run(watch())
