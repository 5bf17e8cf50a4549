import contextlib
import os
import re
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from lastcall import _core
from lastcall.cli import options, settings
from lastcall.cli.explain_table import render
from lastcall.cli.types import Name, PodName
from lastcall.errors import InputError
from lastcall.library.classify import UnreadablePodsError, judge
from lastcall.library.policy import Policy
from lastcall.library.saved import MAX_BYTES, normalise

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
@click.option(
    "--namespace",
    "-n",
    "namespaces",
    type=Name(),
    multiple=True,
    help="Repeatable. Default: the context's; with -f, every one.",
)
@click.option("--all-namespaces", "-A", is_flag=True, help="Pods of every namespace.")
@click.option("--selector", "-l", help="A label selector, for live pods.")
@click.option(
    "--filename",
    "-f",
    "files",
    multiple=True,
    metavar="FILE",
    help="Saved pods, with any Events and nodes, as JSON or YAML. - is standard input. Repeatable.",
)
@click.option("--now", callback=_parse_now, metavar="RFC3339", help="Judge as at this time.")
@options.output_option
@settings.flags
@options.connection_flags
def explain(**values: Any) -> None:
    """Show what is stuck, why, and what lastcall would do. Changes nothing.

    It judges live pods or saved ones, opted in or not.
    """
    if values["namespaces"] and values["all_namespaces"]:
        raise InputError("pass either -n or -A")
    if values["selector"] and (values["files"] or values["pod"]):
        raise InputError(f"-l cannot be combined with {'-f' if values['files'] else 'a pod name'}")
    pods = _Pods(settings.policy(values), values["now"])
    if values["files"]:
        pods.add_files(values["files"])
        pods.keep_only(values["namespaces"], values["pod"])
    else:
        _fetch(pods, values)

    if pods.verdicts or not pods.complaints:
        as_json = values["output"] == "json"
        sys.stdout.reconfigure(errors="backslashreplace", encoding="utf-8" if as_json else None)  # type: ignore[union-attr]
        if as_json:
            print(_core.to_json(pods.verdicts))
        else:
            click.echo(render(pods.verdicts, values["now"]))
    if pods.complaints:
        raise UnreadablePodsError(pods.complaints, pods.verdicts)


class _Pods:
    """The verdicts so far, and the facts to judge the next pods by."""

    def __init__(self, policy: Policy, now: datetime) -> None:
        self.verdicts: list[_core.Verdict] = []
        self.complaints: list[str] = []
        self.facts = _core.Snapshot()
        self._policy = policy
        self._now = now

    def add_files(self, files: tuple[str, ...]) -> None:
        """The facts in one file count for the pods in another."""
        inputs = []
        for file in files:
            source, data = "standard input" if file == "-" else file, _read(file)
            with _blaming(source):
                inputs.append((data := normalise(data), source))
                if len(files) > 1:
                    self.facts.read(data)
        for data, source in inputs:
            self.add(data, source)

    def add(self, data: bytes, source: str) -> None:
        with _blaming(source):
            try:
                self.verdicts += judge(data, self.facts, self._policy, self._now.timestamp())
            except UnreadablePodsError as error:
                self.verdicts += error.verdicts
                self.complaints += [f"{source}: {complaint}" for complaint in error.complaints]

    def keep_only(self, namespaces: tuple[str, ...], name: str | None) -> None:
        if namespaces:
            self.verdicts = [verdict for verdict in self.verdicts if verdict.namespace in (*namespaces, "")]
        if name:
            self.verdicts = [verdict for verdict in self.verdicts if verdict.name == name]
            if not self.verdicts and not self.complaints:
                raise InputError(f"the input has no pod named {name}")


@contextlib.contextmanager
def _blaming(source: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"{source}: {error}") from None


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


def _fetch(pods: _Pods, values: options.Values) -> None:
    import asyncio

    from lastcall.kube.client import ApiError, Client
    from lastcall.kube.credentials import Credentials
    from lastcall.kube.pages import event_pages, pages, pod_pages
    from lastcall.kube.routes import Route

    async def fetch() -> None:
        credentials, name = await Credentials.load(options.connection(values)), values["pod"]
        namespaces = (
            [None] if values["all_namespaces"] else dict.fromkeys(values["namespaces"] or [credentials.namespace])
        )
        async with Client(credentials) as client:
            facts = [("nodes", pages(client, Route("nodes"), {}))]
            facts += [("Events", event_pages(client, namespace, name)) for namespace in namespaces]
            unseen = {}
            for kind, listed in facts:
                try:
                    async for page in listed:
                        pods.facts.read(page)
                except (ApiError, ValueError) as error:
                    unseen[kind] = error
                    if isinstance(error, ApiError) and error.status == 0:
                        break  # The pods will say the same.
            for namespace in namespaces:
                async for page in pod_pages(client, namespace, name, values["selector"]):
                    pods.add(page, client.host)
        if unseen:
            click.echo(f"lastcall: judging without {' or '.join(unseen)}, which could not be listed", err=True)

    asyncio.run(fetch())
