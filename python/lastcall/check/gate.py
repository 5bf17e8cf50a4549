"""Does the API server really reach the gate? It fails open, so nothing else would tell."""

import asyncio
from typing import Any

from lastcall.admission.gate import PROBE, PROBE_ANSWER
from lastcall.check.finding import Finding
from lastcall.kube.client import ApiError, Client
from lastcall.kube.routes import Route

_TRIES = 5
_RETRY_PERIOD = 1.0
_NOBODY = "lastcall-probe"
_ELSEWHERE = "kube-public"
_REACHED = Finding("ok", "gate", "the API server reaches the gate on bindings")
_RISK = "on a full node the kubelet may reject other pods while a finished one stops"


async def check(client: Client, namespace: str) -> Finding:
    """Sends a dry run of a binding for a pod that does not exist. Only the gate answers it with its own words."""
    try:
        if await _is_reached(client, namespace):
            return _REACHED
        listed = await client.call("list", Route("validatingwebhookconfigurations"))
        names = [
            it["metadata"]["name"] for it in listed.get("items") or [] if any(map(_is_gate, it.get("webhooks") or []))
        ]
        if not names:
            return Finding("warn", "gate", f"there is none, so {_RISK}")
        for _ in range(_TRIES):
            if await _is_reached(client, namespace):
                return _REACHED
            if await _is_reached(client, _ELSEWHERE):
                return Finding("warn", "gate", f"it is reached, but bindings in {namespace} bypass it")
            await asyncio.sleep(_RETRY_PERIOD)
    except ApiError as error:
        return Finding("warn" if error.status == 403 else "FAIL", "gate", f"not checked: {error}")
    hint = "check its caBundle, its Service, and any firewall between the control plane and the pods' admission port"
    return Finding("FAIL", "gate", f"the API server does not reach {', '.join(names)}, so {_RISK}; {hint}")


async def _is_reached(client: Client, namespace: str) -> bool:
    binding = {
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": {"name": _NOBODY, "annotations": {PROBE: "true"}},
        "target": {"kind": "Node", "name": _NOBODY},
    }
    try:
        await client.fetch(
            "create", Route("pods/binding", namespace, _NOBODY), binding, query={"dryRun": "All"}, timeout=30
        )
    except ApiError as error:
        if error.status not in (404, 409):
            raise
        return PROBE_ANSWER in str(error)
    return False


def _is_gate(webhook: dict[str, Any]) -> bool:
    address = webhook["clientConfig"].get("url") or webhook["clientConfig"].get("service", {}).get("path", "")
    return address.endswith("/bindings") and any(
        "pods/binding" in it.get("resources", []) for it in webhook.get("rules", [])
    )
