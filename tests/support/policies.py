"""Policy files, and labels for namespaces."""

import itertools
import json

import yaml

from tests.support.distribution import ROOT

SHIPPED = ROOT / "deploy/policies"
HEADER = {"apiVersion": "lastcall/v1", "kind": "Policy"}
_versions = itertools.count()


def rule(name, action="fail", lasting="0s", *, hint=None, retryable=True, **when):
    fields = {"name": name, "when": when, "for": lasting, "action": action, "retryable": retryable}
    return fields | ({"hint": hint} if hint else {})


def shipped(name, lasting=None):
    """With `lasting` for the time of each rule."""
    policy = yaml.safe_load((SHIPPED / f"{name}.yaml").read_text())
    return policy | {"rules": [it | ({"for": lasting} if lasting else {}) for it in policy["rules"]]}


def publish(folder, text=None, **policy):
    """As the kubelet changes a ConfigMap volume: by swapping one link. Returns the flag."""
    version = folder / f"..{next(_versions)}"
    version.mkdir()
    (version / "policy.yaml").write_text(json.dumps(HEADER | policy, indent=1) if text is None else text)
    (folder / "..next").symlink_to(version.name)
    (folder / "..next").replace(folder / "..data")
    if not (file := folder / "policy.yaml").is_symlink():
        file.symlink_to("..data/policy.yaml")
    return f"--policy-file={file}"


def label(cluster, api, **labels):
    cluster.api.patch(f"namespaces/{api.namespace}", {"metadata": {"labels": labels}})
