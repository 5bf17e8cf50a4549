"""May the controller do what it has to?"""

from collections.abc import AsyncIterator
from typing import Any

from lastcall import _core
from lastcall.admission import probe
from lastcall.check.result import Check
from lastcall.kube.client import ApiError, Client
from lastcall.kube.discovery import installed
from lastcall.kube.routes import Route

_GROUPS = {
    "events": "events.k8s.io",
    "jobs": "batch",
    "cronjobs": "batch",
    "leases": "coordination.k8s.io",
    "incidents": "history.lastcall",
}


async def check(
    client: Client, account: str | None, namespace: str, lease: Route | None, flags: list[str]
) -> AsyncIterator[Check]:
    """For a service account given as NAMESPACE/NAME, or else for the caller. `flags` are the leader's, if known."""
    needed = [
        ("list", Route("pods", namespace)),
        ("watch", Route("pods", namespace)),
        ("patch", Route("pods/status", namespace)),
        ("create", Route("events", namespace)),
    ]
    wanted = {
        ("patch", Route("pods", namespace)): "a failed pod's replacement may run beside it while it stops",
        ("create", Route("pods/binding", namespace, probe.NAME)): "it cannot tell that its gate is reached",
        ("get", Route("nodes")): "the gate cannot tell whether a pod fits beside one that is stopping",
        **{(verb, Route("nodes")): "nothing checks that a pod's node is Ready" for verb in ("list", "watch")},
        **{
            (verb, Route("events", namespace)): "a grace runs out only for a pod whose status keeps changing"
            for verb in ("list", "watch")
        },
    }
    for engine, api in (await installed(client, _core.engines())).items():
        cost = (
            "nothing checks a Job's podFailurePolicy"
            if engine.names[0] == "job"
            else f"the findings of a {engine.kind} itself go untold"
        )
        wanted |= {(verb, Route(engine.resource, namespace, group=api)): cost for verb in ("list", "watch")}
    wanted |= _asked_for_by(flags, namespace)
    if lease:
        needed += [("get", lease), ("update", lease), ("create", lease._replace(name=None))]
        wanted["watch", lease] = "standbys poll, and take over more slowly"
    who = f"service account {account}" if account else "your own user"
    try:
        denied = [right for right in (*needed, *wanted) if not await _is_allowed(client, account, *right)]
    except ApiError as error:
        yield Check("warn" if error.status == 403 else "FAIL", "rights", f"not checked: {error}")
        return
    for verb, route in denied:
        lack = f"{who} may not {verb} {route.resource}" + (f" in {route.namespace}" if route.namespace else "")
        loss = wanted.get((verb, route))
        yield Check("warn", "rights", f"{lack}, so {loss}") if loss else Check("FAIL", "rights", lack)
    if not set(denied) & set(needed):
        yield Check("ok", "rights", f"{who} has what the controller needs in {namespace}")


def _asked_for_by(flags: list[str], namespace: str) -> dict[tuple[str, Route], str]:
    rights = {
        "--fail-job": [("get", Route("jobs", namespace)), ("patch", Route("jobs/status", namespace))],
        "--namespace-selector": [("list", Route("namespaces")), ("watch", Route("namespaces"))],
        "--history": [(verb, Route("incidents", namespace)) for verb in ("list", "create", "patch", "delete")],
        "--log-tail": [("get", Route("pods/log", namespace))],
    }
    given = {word.partition("=")[0] for word in flags if not word.endswith(("=", "=0", "=false"))}
    return {right: f"{flag} does nothing" for flag in rights if flag in given for right in rights[flag]}


async def _is_allowed(client: Client, account: str | None, verb: str, route: Route) -> bool:
    resource, _, subresource = route.resource.partition("/")
    group = route.group.split("/")[1] if route.group else _GROUPS.get(resource, "")
    attributes = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
    spec: dict[str, Any] = {"resourceAttributes": {**attributes, "namespace": route.namespace, "name": route.name}}
    kind = "SelfSubjectAccessReview"
    if account:
        home, _, name = account.partition("/")
        kind = "SubjectAccessReview"
        spec["user"] = f"system:serviceaccount:{home}:{name}"
        spec["groups"] = ["system:serviceaccounts", f"system:serviceaccounts:{home}", "system:authenticated"]
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": kind, "spec": spec}
    answer = await client.call("create", Route(f"{kind.lower()}s"), review)
    return bool(answer.get("status", {}).get("allowed"))
