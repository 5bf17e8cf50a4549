"""The test of a full node, on kubectl's current cluster: a throwaway one with one node, and lastcall installed.

It needs the image localhost/busybox:1 there, and leaves its namespace behind.
"""

import base64
import json
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

from tests.cluster.api import Api
from tests.support import full_node

NAMESPACE = "lastcall-full-node"


def kubectl(*arguments):
    return subprocess.check_output(["kubectl", "--namespace", NAMESPACE, *arguments], text=True)


def main():
    (named,) = json.loads(kubectl("config", "view", "--minify", "--flatten", "-ojson"))["clusters"]
    kubectl("create", "namespace", NAMESPACE)
    kubectl("create", "serviceaccount", "test")
    kubectl(
        "create", "clusterrolebinding", NAMESPACE, "--clusterrole=cluster-admin", f"--serviceaccount={NAMESPACE}:test"
    )
    try:
        with tempfile.TemporaryDirectory() as folder:
            authority = Path(folder, "ca.crt")
            authority.write_bytes(base64.b64decode(named["cluster"]["certificate-authority-data"]))
            api = Api(named["cluster"]["server"], authority, kubectl("create", "token", "test").strip())
            things = full_node.scarce_things(SimpleNamespace(api=api))
            full_node.queue_behind_a_teardown(api.within(NAMESPACE), things, stops_in=15)
            full_node.complete_unharmed(api.within(NAMESPACE))
    finally:
        kubectl("delete", "clusterrolebinding", NAMESPACE)
    print("Every Job completed, and the kubelet rejected no pod.")


if __name__ == "__main__":
    main()
