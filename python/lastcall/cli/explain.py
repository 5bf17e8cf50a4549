import os
import re
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from lastcall import _core
from lastcall.cli import options
from lastcall.cli.explain_table import render
from lastcall.cli.types import Name, PodName
from lastcall.errors import InputError
from lastcall.library.classify import UnreadablePodsError, classify
from lastcall.library.policy import Policy
from lastcall.library.saved import MAX_BYTES

_CHUNK_BYTES = 1 << 20


def _parse_now(_: click.Context, __: click.Parameter, text: str | None) -> datetime:
    if text is None:
        return datetime.now(UTC)
    try:
        if re.search(r"(Z|[+-]\d\d:?\d\d)$", text.upper()):
            return datetime.fromisoformat(text.upper()).astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise click.BadParameter(f"{text!r} is not an RFC 3339 time such as 2026-01-31T09:00:00Z")


@click.command()
@click.argument("pod", type=PodName(), required=False)
@click.option("--namespace", "-n", type=Name(), help="Default: the context's; with -f, every one.")
@click.option("--all-namespaces", "-A", is_flag=True, help="Pods of every namespace.")
@click.option("--selector", "-l", help="A label selector, for live pods.")
@click.option(
    "--filename",
    "-f",
    "files",
    multiple=True,
    metavar="FILE",
    help="Saved pods, as JSON or YAML. - is standard input. Repeatable.",
)
@click.option("--now", callback=_parse_now, metavar="RFC3339", help="Judge as at this time.")
@options.output_option
@options.policy_flags
@options.finishing_flags(hidden=True)  # They change no verdict, but a command line of `run` can be reused.
@options.connection_flags
def explain(**values: Any) -> None:
    """Show what is stuck, why, and what lastcall would do. Changes nothing.

    It judges live pods or saved ones, opted in or not.
    """
    if values["namespace"] and values["all_namespaces"]:
        raise InputError("pass either -n or -A")
    if values["selector"] and (values["files"] or values["pod"]):
        raise InputError(f"-l cannot be combined with {'-f' if values['files'] else 'a pod name'}")
    judge = _Judge(options.policy(values), values["now"])
    if values["files"]:
        for file in values["files"]:
            judge.add(_read(file), "standard input" if file == "-" else file)
        judge.keep_only(values["namespace"], values["pod"])
    else:
        _fetch(judge, values)

    if judge.verdicts or not judge.complaints:
        as_json = values["output"] == "json"
        sys.stdout.reconfigure(errors="backslashreplace", encoding="utf-8" if as_json else None)  # type: ignore[union-attr]
        if as_json:
            print(_core.to_json(judge.verdicts))
        else:
            click.echo(render(judge.verdicts, values["now"]))
    if judge.complaints:
        raise UnreadablePodsError(judge.complaints, judge.verdicts)


class _Judge:
    def __init__(self, policy: Policy, now: datetime) -> None:
        self.verdicts: list[_core.Verdict] = []
        self.complaints: list[str] = []
        self._policy = policy
        self._now = now

    def add(self, data: bytes, source: str) -> None:
        try:
            self.verdicts += classify(data, policy=self._policy, now=self._now)
        except UnreadablePodsError as error:
            self.verdicts += error.verdicts
            self.complaints += [f"{source}: {complaint}" for complaint in error.complaints]
        except InputError as error:
            raise InputError(f"{source}: {error}") from None

    def keep_only(self, namespace: str | None, name: str | None) -> None:
        if namespace:
            self.verdicts = [verdict for verdict in self.verdicts if verdict.namespace in (namespace, "")]
        if name:
            self.verdicts = [verdict for verdict in self.verdicts if verdict.name == name]
            if not self.verdicts and not self.complaints:
                raise InputError(f"the input has no pod named {name}")


def _read(file: str) -> bytes:
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
            # Asking for the limit outright would reserve that much memory. A pipe has no size.
            size, chunks = min(os.fstat(stream.fileno()).st_size, MAX_BYTES), []
            left = MAX_BYTES + 1
            while left > 0 and (chunk := stream.read(max(size + 1, _CHUNK_BYTES))):
                chunks.append(chunk)
                left -= len(chunk)
            return b"".join(chunks)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None


def _fetch(judge: _Judge, values: options.Values) -> None:
    import asyncio

    from lastcall.kube.client import Client
    from lastcall.kube.credentials import Credentials
    from lastcall.kube.pages import pod_pages

    async def fetch() -> None:
        credentials = await Credentials.load(options.connection(values))
        namespace = None if values["all_namespaces"] else values["namespace"] or credentials.namespace
        async with Client(credentials) as client:
            async for page in pod_pages(client, namespace, values["pod"], values["selector"]):
                judge.add(page, client.host)

    asyncio.run(fetch())
