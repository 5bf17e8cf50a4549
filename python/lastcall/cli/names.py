"""The names of a cluster's objects, for a shell to complete."""

import contextlib
from typing import TYPE_CHECKING

import click

from lastcall import _core
from lastcall.errors import LastcallError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_TIMEOUT = 3.0
_MOST = 2000


def complete(
    context: click.Context, resource: str, prefix: str, incomplete: str, api: str | None = None
) -> list["CompletionItem"]:
    """Whatever goes wrong, it offers nothing and says nothing."""
    import asyncio

    from click.shell_completion import CompletionItem

    from lastcall.kube.client import METADATA, Client
    from lastcall.kube.credentials import Connection, Credentials
    from lastcall.kube.routes import Route

    async def fetch() -> bytes:
        given = context.params.get
        connection = Connection(given("kubeconfig"), given("context"), given("as"), given("as_group") or ())
        named = context.params.get("namespace") or next(iter(context.params.get("namespaces") or ()), None)
        async with asyncio.timeout(_TIMEOUT):
            credentials = await Credentials.load(connection)
            route = Route(resource, None if resource == "namespaces" else named or credentials.namespace, group=api)
            async with Client(credentials) as client:
                return await client.fetch("list", route, query={"limit": _MOST}, accept=METADATA)

    with contextlib.suppress(LastcallError, TimeoutError, ValueError):
        words = (prefix + _core.inert(name) for name in _core.names_in(asyncio.run(fetch())))
        return [CompletionItem(word) for word in words if word.startswith(incomplete)]
    return []
