import json
from typing import Any

import click

from lastcall import _core
from lastcall.cli import options, process, settings
from lastcall.cli.render import terminal
from lastcall.cli.types import Duration, Namespace, TargetName
from lastcall.errors import InputError
from lastcall.library.look import Query
from lastcall.library.outcome import WaitResult, exit_code_of
from lastcall.library.target import KINDS_THAT_END, Target, is_spelt, parse_all
from lastcall.library.wait import DEFAULT_TIMEOUT, MAX_LOG_TAIL

_ENDINGS = {"succeeded": "succeeded", "failed": "failed", "stuck": "is stuck", "timeout": "timed out"}


@click.command()
@click.argument(
    "targets", type=TargetName(KINDS_THAT_END), nargs=-1, metavar="(KIND/NAME... | KIND NAME... | [KIND] -l LABELS)"
)
@click.option("--namespace", "-n", type=Namespace(), help="The namespace. Default: the context's.")
@click.option("--selector", "-l", help="Wait for the work that has these labels now, itself or on its pods.")
@click.option("--timeout", type=Duration(), default=DEFAULT_TIMEOUT, help="How long to wait. With 0, check once.")
@click.option("--fail-on-stuck", is_flag=True, help="Stop waiting, with exit 3, once the work is stuck.")
@click.option(
    "--log-tail",
    type=click.IntRange(0, MAX_LOG_TAIL),
    default=0,
    metavar="N",
    help="Show the last N lines of each failing container. They can hold secrets.",
)
@click.option("--output", "-o", type=click.Choice(["text", "json", "yaml"]), default="text", help="The output format.")
@settings.installation_flag
@options.prometheus_flags
@settings.flags
@options.connection_flags
def wait(**values: Any) -> int:
    """Wait until workloads or pods have succeeded or failed, and say why. Changes nothing.

    Exits with 0 if all have succeeded, even if a sidecar lives on; 1 if any has failed; or else 3, at the timeout or
    when stuck.
    """
    query, kind = _query(values)
    with process.unfinished_if_interrupted():
        import asyncio

        from lastcall.library.waiter import Terms, wait_for

        terminal.log_as_notes()
        terms = Terms(
            values["timeout"], values["fail_on_stuck"], values["log_tail"], terminal.note, terminal.note, kind
        )
        results = asyncio.run(wait_for(query, settings.overrides(values), options.connection(values), terms))

    if values["output"] == "text":
        for target, result in results:
            _show(target, result)
    else:
        terminal.show_data(json.dumps([result.to_dict() for _, result in results], indent=2), values["output"])
    return exit_code_of(result for _, result in results)


def _query(values: options.Values) -> tuple[Query, str | None]:
    words, namespaces = values["targets"], tuple(filter(None, [values["namespace"]]))
    prometheus = options.prometheus(values)
    if not (values["selector"] or "").strip(", "):
        if not words:
            raise InputError("name the work, as in: wait job/report, or wait -l app=report")
        return Query(namespaces, targets=parse_all(words, KINDS_THAT_END), prometheus=prometheus), None
    kinds = [it for it in KINDS_THAT_END if it is None or it.nature == "run"]
    if len(words) > 1 or (words and not any(is_spelt(it, words[0]) for it in kinds)):
        raise InputError("-l cannot be combined with a name, but only with a kind that ends, such as job")
    query = Query(namespaces, selector=values["selector"], prometheus=prometheus)
    query.compiled_selector()
    return query, next(iter(words), None)


def _show(target: Target, result: WaitResult) -> None:
    reason = f" ({result.reason})" if result.reason and not result else ""
    text = f"{target} {_ENDINGS[result.outcome]}{reason}. {result.message}".strip()
    if result:
        terminal.show(_core.inert(text))
        return
    terminal.note(text)
    for failure in (it for it in result.failures if it.log_tail):
        terminal.note(f'the last lines of "{failure.container}" in pod {failure.pod}:')
        for line in (failure.log_tail or "").splitlines():
            # A CI system may take a line for a command by how it starts.
            click.echo(f"  | {_core.inert(line)}", err=True)
