"""Real engines on the real kubelet. Their programs are mounted into the pods, as no registry is in reach."""

import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.cluster import tools
from tests.cluster.images import BUSYBOX

PROGRAMS = Path(__file__).with_name("programs")
REQUIREMENTS = Path(__file__).parents[2] / "requirements/engines.txt"
_EXITS_0_ON_SIGTERM = 'trap "exit 0" TERM; "$@" & wait $!; code=$?; [ $code = 143 ] || exit $code'


@pytest.fixture(scope="session")
def prefix(cluster):
    with cluster.host.online():
        prefix = tools.conda("python 3.11.*", "pytorch-cpu", "openjdk 17.*").parent
        install = ["uv", "pip", "install", "--quiet", "--compile-bytecode", f"--python={prefix}/bin/python"]
        subprocess.run([*install, f"--requirement={REQUIREMENTS}"], check=True)
    return prefix


@dataclass
class Machine:
    prefix: Path
    hosts: Path
    programs: Path = PROGRAMS

    @property
    def packages(self):
        return self.prefix / "lib/python3.11/site-packages"

    @property
    def environment(self):
        paths = {"JAVA_HOME": self.prefix / "lib/jvm", "SPARK_HOME": self.packages / "pyspark", "HOME": "/tmp"}
        return {"PATH": f"{self.prefix}/bin:/usr/bin:/bin", "PYTHONUNBUFFERED": "1"} | {
            name: str(path) for name, path in paths.items()
        }

    def spec(self, name, *command, **fields):
        """Of a pod whose one container exits 0 on SIGTERM, as the engine must not be misled by that."""
        shared = [self.prefix, PROGRAMS, *map(Path, ("/usr", "/lib", "/lib64", "/etc/passwd"))]
        mounts = {str(it): str(it) for it in shared if it.exists()} | {"/etc/hosts": str(self.hosts)}
        container = {
            "name": name,
            "image": BUSYBOX,
            "command": ["sh", "-c", _EXITS_0_ON_SIGTERM, "sh", *map(str, command)],
            "env": [{"name": name, "value": value} for name, value in self.environment.items()],
            "volumeMounts": [{"name": f"v{n}", "mountPath": it, "readOnly": True} for n, it in enumerate(mounts)],
        }
        volumes = [{"name": f"v{n}", "hostPath": {"path": it}} for n, it in enumerate(mounts.values())]
        return {"containers": [container | fields], "volumes": volumes, "terminationGracePeriodSeconds": 5}


@pytest.fixture
def machine(bare_machine, start, start_agent):
    """With a controller and an agent."""
    start_agent("--detect-hangs")
    start()
    return bare_machine


@pytest.fixture
def bare_machine(api, prefix, tmp_path):
    """The cluster has no DNS, so the pods share a hosts file that is kept up."""
    hosts, stop = tmp_path / "hosts", threading.Event()

    def keep_up():
        while not stop.wait(0.3):
            with hosts.open("r+") as file:  # In place, as it is mounted.
                file.write(_hosts(api).ljust(8192, "\n"))

    hosts.write_text(_hosts(api))
    (thread := threading.Thread(target=keep_up)).start()
    yield Machine(prefix, hosts)
    stop.set()
    thread.join()


def _hosts(api):
    lines, services = ["127.0.0.1 localhost"], api.list("services")
    for pod in (it for it in api.list("pods") if it["status"].get("podIP") and it["status"]["phase"] != "Succeeded"):
        labels = pod["metadata"].get("labels", {}).items()
        own = [it["metadata"]["name"] for it in services if it["spec"]["selector"].items() <= labels]
        names = [f"{name}.{api.namespace}.svc{suffix}" for name in own for suffix in ("", ".cluster.local")]
        lines.append(" ".join([pod["status"]["podIP"], pod["spec"].get("hostname", pod["metadata"]["name"]), *names]))
    return "\n".join(lines) + "\n"
