"""Reads pods once, for the commands that do not watch."""

from collections.abc import AsyncIterator

from lastcall import _core
from lastcall.errors import InputError
from lastcall.kube.client import PROTOBUF, ApiError, Client, Query
from lastcall.kube.routes import Route
from lastcall.kube.watch import PAGE_SIZE


async def pod_pages(
    client: Client, namespace: str | None, name: str | None, selector: str | None
) -> AsyncIterator[bytes]:
    if namespace and name:
        yield await client.fetch("get", Route("pods", namespace, name), accept=PROTOBUF)
        return
    query: Query = {"labelSelector": selector, "fieldSelector": name and f"metadata.name={name}", "limit": PAGE_SIZE}
    token: str | None = ""
    while token is not None:
        try:
            page = await client.fetch(
                "list", Route("pods", namespace), query={**query, "continue": token}, accept=PROTOBUF, timeout=60
            )
            token = _core.continue_token(page) or None
        except ApiError as error:
            raise InputError(f"{error}; check -l") if error.status == 400 and selector else error from None
        except ValueError as error:
            raise ApiError(0, f"cannot read a list of pods: {error}") from None
        yield page
