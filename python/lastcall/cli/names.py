"""The names of a cluster's objects, for a shell to complete."""

import contextlib

import click
from click.shell_completion import CompletionItem

from lastcall import _core
from lastcall.errors import LastcallError

_TIMEOUT = 3.0
_MOST = 2000
_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json"


def complete(context: click.Context, resource: str, prefix: str, incomplete: str) -> list[CompletionItem]:
    """Whatever goes wrong, it offers nothing and says nothing."""
    import asyncio
    import json

    from lastcall.cli import options
    from lastcall.kube.client import Client
    from lastcall.kube.credentials import Credentials
    from lastcall.kube.routes import Route

    async def fetch() -> bytes:
        values = {"kubeconfig": None, "context": None, "as": None, "as_group": ()}
        values |= {name: value for name, value in context.params.items() if value}
        named = context.params.get("namespace") or next(iter(context.params.get("namespaces") or ()), None)
        async with asyncio.timeout(_TIMEOUT):
            credentials = await Credentials.load(options.connection(values))
            route = Route(resource, None if resource == "namespaces" else named or credentials.namespace)
            async with Client(credentials) as client:
                return await client.fetch("list", route, query={"limit": _MOST}, accept=_METADATA)

    with contextlib.suppress(LastcallError, TimeoutError, ValueError, LookupError):
        words = (prefix + _core.inert(it["metadata"]["name"]) for it in json.loads(asyncio.run(fetch()))["items"] or ())
        return [CompletionItem(word) for word in words if word.startswith(incomplete)]
    return []
