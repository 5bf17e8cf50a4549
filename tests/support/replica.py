"""lastcall as a real process."""

import json
import os
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.cluster.cluster import free_port
from tests.support.waiting import eventually

LASTCALL = str(Path(sys.executable).with_name("lastcall"))


def command(*arguments, environment=None, **options):
    """Runs a command to its end."""
    options = {"capture_output": True, "text": True, "timeout": 150, "check": False, **options}
    return subprocess.run([LASTCALL, *map(str, arguments)], env=os.environ | (environment or {}), **options)


class Replica:
    """`lastcall run`, or the agent, with JSON logs in a file."""

    def __init__(self, log, *flags, environment=None, command="run"):
        self._log, self.port = log, free_port()
        address = f"127.0.0.1:{self.port}"
        flags = [
            "--logging-format=json",
            f"--metrics-bind-address={address}",
            f"--health-probe-bind-address={address}",
            *flags,
        ]
        with log.open("w") as file:
            self.process = subprocess.Popen(
                [LASTCALL, command, *flags], stderr=file, env=os.environ | (environment or {})
            )

    def output(self):
        return self._log.read_text()

    def logged(self, text):
        """The records whose message starts with `text`. Every whole line must be JSON."""
        records = map(json.loads, self.output().split("\n")[:-1])
        return [record for record in records if record["msg"].startswith(text)]

    def wait_for(self, text, timeout=30):
        return eventually(lambda: self.logged(text), timeout, lambda: f"{text!r} in:\n{self.output()}")[0]

    def probe(self, path):
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=10) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None, ""

    def ready(self, timeout=60):
        eventually(lambda: self.probe("/readyz")[0] == 200 or not self.alive, timeout, self.output)
        assert self.alive, self.output()
        return self

    def metric(self, name, **labels):
        samples = (it for family in text_string_to_metric_families(self.probe("/metrics")[1]) for it in family.samples)
        return sum(it.value for it in samples if it.name == f"lastcall_{name}" and labels.items() <= it.labels.items())

    @property
    def identity(self):
        return self.wait_for("following the Lease")["identity"]

    @property
    def alive(self):
        return self.process.poll() is None

    def send(self, number):
        self.process.send_signal(number)

    def wait(self, timeout=30):
        eventually(lambda: not self.alive, timeout, self.output)
        return self.process.returncode

    def stop(self, number=signal.SIGTERM):
        self.send(number)
        return self.wait()
