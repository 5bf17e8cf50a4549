"""A real, empty image registry on the cluster's loopback."""

import contextlib
import json
import socket

from tests.cluster import tools
from tests.cluster.cluster import free_port
from tests.support.waiting import eventually


@contextlib.contextmanager
def running(host, *, private=False):
    """Yields its address. A private one makes up a password, which nobody is told."""
    with host.online():
        program = tools.debian("docker-registry") / "usr/bin/docker-registry"
    port = free_port()
    config = {"version": "0.1", "storage": {"inmemory": {}}, "http": {"addr": f"127.0.0.1:{port}"}}
    if private:
        config["auth"] = {"htpasswd": {"realm": "test", "path": str(host.folder / f"htpasswd-{port}")}}
    (file := host.folder / f"registry-{port}.json").write_text(json.dumps(config))
    process = host.start(program, "serve", file)

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        eventually(is_listening, 30, process.output)
        yield f"127.0.0.1:{port}"
    finally:
        process.stop()
