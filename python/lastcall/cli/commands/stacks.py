import json
from typing import Any

import click

from lastcall.cli import looking, options, process, settings
from lastcall.cli.render import stacks as stack_lines
from lastcall.cli.render import terminal
from lastcall.cli.types import TargetName
from lastcall.errors import InputError, LastcallError
from lastcall.library.classify import UnreadablePodsError
from lastcall.library.target import ALL_KINDS, parse_all, resource


@click.command()
@click.argument("target", type=TargetName(ALL_KINDS), nargs=-1, metavar="(KIND/NAME | KIND NAME | POD)")
@looking.object_flags
@options.output_option("table", "json", "yaml")
@settings.installation_flag
@options.namespace_selector_flag
@settings.flags
@options.connection_flags
def stacks(**values: Any) -> None:
    """Show where the ranks of a hung workload are, grouped by their stacks. Changes nothing.

    The agent reads them, with --stacks, and they stay on the pods.
    """
    if len(targets := parse_all(values["target"], ALL_KINDS)) != 1 or values["selector"]:
        raise InputError("name one workload or pod, and no -l, as in: stacks job/train")
    with process.unfinished_if_interrupted():
        look = looking.take_a_look(values, targets)
    (target,), now = targets, look.now.timestamp()
    gangs = [(sentence, json.loads(groups)) for sentence, groups in look.store.stacks(target, now)]
    if not gangs and look.store.chain(targets, now, take=False)[2] and not look.complaints:
        raise LastcallError(f'{resource(target.engine)} "{target.name}" not found. See: lastcall history {target}')

    if values["output"] != "table":
        terminal.show_data(json.dumps([it for _, groups in gangs for it in groups], indent=2), values["output"])
    elif gangs:
        terminal.show("\n\n".join(stack_lines.render(*it) for it in gangs))
    if not gangs:
        terminal.note(f"no pod of {target} has a stack. That takes a hang, and an agent with --stacks")
    if look.complaints:
        raise UnreadablePodsError(look.complaints, [])
