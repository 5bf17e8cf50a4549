"""What the reading commands share: the flags that choose objects, and getting those."""

import re
from datetime import UTC, datetime

import click

from lastcall.cli import memory, options, settings
from lastcall.cli.render import terminal
from lastcall.cli.types import Namespace, Period
from lastcall.errors import InputError
from lastcall.library import files, period
from lastcall.library.effective_policy import EffectivePolicy, Overrides
from lastcall.library.look import Look, Query
from lastcall.library.past import Past, look_back
from lastcall.library.target import Target


def _parse_now(_: click.Context, __: click.Parameter, text: str | None) -> datetime:
    if text is None:
        return datetime.now(UTC)
    try:
        if re.search(r"(Z|[+-]\d\d:?\d\d)$", text.upper()):
            return datetime.fromisoformat(text.upper()).astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise click.BadParameter(f"{text!r} is not an RFC 3339 time such as 2026-01-31T09:00:00Z")


object_flags = options.group(
    click.option(
        "--namespace",
        "-n",
        "namespaces",
        type=Namespace(),
        multiple=True,
        help="Look in this namespace. Repeatable. Default: the context's; with -f, all that the input has.",
    ),
    click.option("--all-namespaces", "-A", is_flag=True, help="Look in every namespace."),
    click.option("--selector", "-l", help="Look only at pods and workloads with these labels."),
    click.option(
        "--filename",
        "-f",
        "files",
        type=click.Path(readable=False),
        multiple=True,
        metavar="FILE",
        help="Read saved pods, workloads, Events, nodes and incidents, and no cluster: JSON, YAML, a cluster-info "
        "dump or a folder. - is stdin. Repeatable.",
    ),
    click.option(
        "--now",
        callback=_parse_now,
        metavar="RFC3339",
        help="Judge as if it were this time, as for pods saved during an incident.",
    ),
)
flags = options.group(
    object_flags,
    settings.installation_flag,
    options.namespace_selector_flag,
    options.prometheus_flags,
    options.output_option("table", "wide", "json", "yaml"),
)
since_flag = click.option(
    "--since", type=Period(), default=period.DEFAULT, help="How far back to look, such as 36h or 30d."
)


def _query(values: options.Values, targets: tuple[Target, ...] = ()) -> Query:
    if values["namespaces"] and values["all_namespaces"]:
        raise InputError("pass either -n or -A")
    return Query(
        values["namespaces"], values["all_namespaces"], values["selector"], targets, options.prometheus(values)
    )


def _look_at_files(query: Query, overrides: Overrides, values: options.Values, *, only_findings: bool) -> Look:
    look = Look(query, _effective_for_files(overrides, values), values["now"], only_findings=only_findings)
    click.get_current_context().with_resource(memory.bounded())
    files.read_into(look, values["files"])
    if query.prometheus:
        import asyncio

        from lastcall.library.live import add_signals_to_saved

        asyncio.run(add_signals_to_saved(look, options.connection(values)))
    if look.lacks_signals:
        terminal.note(look.lacks_signals)
    return look


def take_a_look(values: options.Values, targets: tuple[Target, ...] = (), *, only_findings: bool = False) -> Look:
    query, overrides, now = _query(values, targets), settings.overrides(values), values["now"]
    if values["files"]:
        return _look_at_files(query, overrides, values, only_findings=only_findings)

    import asyncio

    from lastcall.library import live

    with terminal.progress_line() as progress:
        connection = options.connection(values)
        look = asyncio.run(
            live.take_a_look(query, overrides, connection, now, only_findings=only_findings, progress=progress)
        )
    _note_what_it_lacks(look)
    return look


def take_a_look_back(values: options.Values, overrides: Overrides, *, or_the_present: bool) -> tuple[Past, Look]:
    query, since = _query(values), values["since"]
    if values["files"]:
        look = _look_at_files(query, overrides, values, only_findings=True)
        return Past.of(look, since, or_the_present=or_the_present), look

    import asyncio

    with terminal.progress_line() as progress:
        connection, now = options.connection(values), values["now"]
        past, look = asyncio.run(
            look_back(query, overrides, connection, now, since, or_the_present=or_the_present, progress=progress)
        )
    _note_what_it_lacks(look)
    return past, look


def _note_what_it_lacks(look: Look) -> None:
    for remark in filter(None, [look.effective.remark, look.lacks_signals]):
        terminal.note(remark)
    if look.unseen:
        terminal.note(f"judging without {any_of(look.unseen)}, which could not be listed")


def _effective_for_files(overrides: Overrides, values: options.Values) -> EffectivePolicy:
    if not overrides.names_an_installation:
        return overrides.alone()

    import asyncio

    from lastcall.library.live import effective_of

    return asyncio.run(effective_of(overrides, options.connection(values)))


def any_of(kinds: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(kinds[:-1]), kinds[-1]]))
