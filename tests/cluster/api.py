"""A blocking client that shares no code with the one under test."""

import json
from urllib.parse import urlencode

import urllib3

_GROUPS = {
    "apis/admissionregistration.k8s.io/v1": ("validatingwebhookconfigurations", "mutatingwebhookconfigurations"),
    "apis/apps/v1": ("deployments", "daemonsets"),
    "apis/batch/v1": ("jobs", "cronjobs"),
    "apis/coordination.k8s.io/v1": ("leases",),
    "apis/events.k8s.io/v1": ("events",),
    "apis/history.lastcall/v1": ("incidents",),
    "apis/rbac.authorization.k8s.io/v1": ("roles", "rolebindings", "clusterroles", "clusterrolebindings"),
}


class RefusedError(Exception):
    def __init__(self, status, body):
        super().__init__(f"HTTP {status}: {body.decode(errors='replace')[:500]}")
        self.status, self.body = status, body


class Api:
    """Paths are short, as in "pods/NAME/status", and within `namespace` if there is one."""

    def __init__(self, server, authority, token, namespace=None, pool=None):
        self.server, self.authority, self.token, self.namespace = server, authority, token, namespace
        self._pool = pool or urllib3.PoolManager(ca_certs=str(authority), maxsize=32, timeout=60, retries=False)

    def within(self, namespace):
        return Api(self.server, self.authority, self.token, namespace, self._pool)

    def raw(self, method, path, body=None, *, headers=None, **query):
        if not path.startswith("/"):
            group = next((group for group, kinds in _GROUPS.items() if path.split("/")[0] in kinds), "api/v1")
            path = f"/{group}/namespaces/{self.namespace}/{path}" if self.namespace else f"/{group}/{path}"
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type, **(headers or {})}
        body = None if body is None else json.dumps(body)
        answer = self._pool.request(method, f"{self.server}{path}?{urlencode(query)}", body=body, headers=headers)
        if answer.status >= 300:
            raise RefusedError(answer.status, answer.data)
        return answer.data

    def get(self, path, **query):
        return json.loads(self.raw("GET", path, **query))

    def find(self, path):
        try:
            return self.get(path)
        except RefusedError as error:
            if error.status != 404:
                raise
            return None

    def list(self, path, **query):
        return self.get(path, **query)["items"]

    def create(self, path, body, **query):
        return json.loads(self.raw("POST", path, body, **query))

    def patch(self, path, body, **query):
        """A JSON merge patch: lists are replaced whole."""
        return json.loads(self.raw("PATCH", path, body, **query))

    def delete(self, path, **options):
        self.raw("DELETE", path, {"propagationPolicy": "Background", **options})
