"""The URL paths of API objects."""

from typing import NamedTuple
from urllib.parse import quote

from lastcall import _core
from lastcall.errors import InputError

HISTORY_API = "history.lastcall/v1"

_GROUPS = {
    "pods": "api/v1",
    "namespaces": "api/v1",
    "nodes": "api/v1",
    "secrets": "api/v1",
    "services": "api/v1",
    "configmaps": "api/v1",
    "roles": "apis/rbac.authorization.k8s.io/v1",
    "clusterroles": "apis/rbac.authorization.k8s.io/v1",
    "events": "apis/events.k8s.io/v1",
    **{it.resource: f"apis/{it.group}/{it.versions[0]}" for it in _core.engines() if it.is_built_in},
    "incidents": f"apis/{HISTORY_API}",
    "leases": "apis/coordination.k8s.io/v1",
    "validatingwebhookconfigurations": "apis/admissionregistration.k8s.io/v1",
    "mutatingwebhookconfigurations": "apis/admissionregistration.k8s.io/v1",
    "selfsubjectaccessreviews": "apis/authorization.k8s.io/v1",
    "subjectaccessreviews": "apis/authorization.k8s.io/v1",
}


class Route(NamedTuple):
    resource: str
    """As RBAC names it, such as "pods/status"."""
    namespace: str | None = None
    name: str | None = None
    group: str | None = None
    """For a custom resource, or one that two APIs serve."""
    tail: str = ""
    """What a proxy passes on."""

    @property
    def path(self) -> str:
        if self.resource == "version":
            return "/version"
        if self.resource == "discovery":
            return f"/{self.group or 'apis'}"
        plural, _, subresource = self.resource.partition("/")
        parts = [self.group or _GROUPS[plural]]
        if self.namespace is not None:
            parts += ["namespaces", _segment(self.namespace)]
        parts.append(plural)
        if self.name is not None:
            parts.append(_segment(self.name))
        return "/" + "/".join([*parts, subresource] if subresource else parts) + self.tail


def _segment(name: str) -> str:
    if name in ("", ".", "..") or "/" in name:
        raise InputError(f"{name!r} is not a valid name")
    return quote(name, safe="", errors="replace")
