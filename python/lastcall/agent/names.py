"""Which pod and container a container ID belongs to, where that can be found out."""

import asyncio
import contextlib
import re
from pathlib import Path
from typing import NamedTuple

from lastcall.errors import LastcallError
from lastcall.kube.client import Client
from lastcall.kube.credentials import Connection, Credentials
from lastcall.kube.routes import Route

_TIMEOUT = 3.0


class Names(NamedTuple):
    namespace: str
    pod: str
    container: str


def from_logs(folder: Path) -> dict[str, Names]:
    """The kubelet links each container's log as POD_NAMESPACE_CONTAINER-ID.log."""
    links = (re.fullmatch(r"([^_]+)_([^_]+)_([^_]+)-([0-9a-f]{64})", link.stem) for link in folder.glob("*.log"))
    return {link[4]: Names(link[2], link[1], link[3]) for link in links if link}


async def from_cluster(connection: Connection, node: str) -> dict[str, Names]:
    names = {}
    with contextlib.suppress(LastcallError, TimeoutError):
        async with asyncio.timeout(_TIMEOUT), Client(await Credentials.load(connection)) as client:
            pods = await client.call("list", Route("pods"), query={"fieldSelector": f"spec.nodeName={node}"})
        for pod in pods.get("items") or ():
            metadata, status = pod["metadata"], pod.get("status", {})
            for it in status.get("initContainerStatuses", []) + status.get("containerStatuses", []):
                container_id = it.get("containerID", "").rpartition("/")[2]
                names[container_id] = Names(metadata["namespace"], metadata["name"], it["name"])
    return names
