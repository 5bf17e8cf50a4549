import json
from typing import Any

import click

from lastcall.cli import looking, options, process
from lastcall.cli.render import incidents, terminal
from lastcall.cli.types import TargetName
from lastcall.library.arguments import overrides_of
from lastcall.library.classify import UnreadablePodsError
from lastcall.library.past import about
from lastcall.library.period import in_words
from lastcall.library.target import ALL_KINDS, parse_all


@click.command()
@click.argument("targets", type=TargetName(ALL_KINDS), nargs=-1, metavar="[KIND/NAME... | KIND NAME...]")
@looking.object_flags
@looking.since_flag
@options.output_option("table", "wide", "json", "yaml")
@options.connection_flags
def history(**values: Any) -> None:
    """List the times that work was stuck or was failed by lastcall, the latest first. Changes nothing.

    The controller keeps them with --history, and they outlive their workloads.
    """
    targets = parse_all(values["targets"], ALL_KINDS)
    with process.unfinished_if_interrupted():
        past, look = looking.take_a_look_back(values, overrides_of(None, None), or_the_present=False)
    named = {id(it) for target in targets for it in about(target, past.incidents)}
    shown = [it for it in past.incidents if not targets or id(it) in named]

    if values["output"] in ("json", "yaml"):
        terminal.show_data(json.dumps([it.to_dict() for it in shown], indent=2), values["output"])
    elif shown:
        terminal.show(incidents.table(shown, look.now, wide=values["output"] == "wide"))
    elif not look.complaints:
        terminal.show(f"No incidents in the last {in_words(values['since'])}.")
    if past.dropped:
        terminal.note(incidents.dropped(past.dropped))
    if past.lack and values["files"]:
        terminal.note("the input has no incident. Save them with: kubectl get incidents -A -o json")
    if look.complaints:
        raise UnreadablePodsError(look.complaints, [])
