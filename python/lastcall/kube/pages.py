"""Reads objects once, for the commands that do not watch."""

from collections.abc import AsyncIterator

from lastcall import _core
from lastcall.errors import InputError
from lastcall.kube.client import JSON, PROTOBUF, ApiError, Client, Query
from lastcall.kube.reflector import PAGE_SIZE
from lastcall.kube.routes import Route


async def pod_pages(
    client: Client, namespace: str | None, name: str | None, selector: str | None
) -> AsyncIterator[bytes]:
    if namespace and name:
        yield await client.fetch("get", Route("pods", namespace, name), accept=PROTOBUF)
        return
    query: Query = {"labelSelector": selector, "fieldSelector": name and f"metadata.name={name}"}
    try:
        async for page in pages(client, Route("pods", namespace), query):
            yield page
    except ApiError as error:
        raise InputError(f"{error}; check -l") if error.status == 400 and selector else error from None


def event_pages(client: Client, namespace: str | None, pod: str | None) -> AsyncIterator[bytes]:
    """From the core API, which the usual roles for people cover."""
    fields = "involvedObject.kind=Pod" + (f",involvedObject.name={pod}" if pod else "")
    return pages(client, Route("events", namespace, group="api/v1"), {"fieldSelector": fields}, JSON)


async def pages(client: Client, route: Route, query: Query, accept: str = PROTOBUF) -> AsyncIterator[bytes]:
    token: str | None = ""
    while token is not None:
        paged = {**query, "limit": PAGE_SIZE, "continue": token}
        page = await client.fetch("list", route, query=paged, accept=accept, timeout=60)
        try:
            token = _core.continue_token(page) or None
        except ValueError as error:
            raise ApiError(0, f"cannot read a list of {route.resource}: {error}") from None
        yield page
