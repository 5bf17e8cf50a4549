"""The machine that a cluster runs on: sealed namespaces with root, and plain child processes without."""

import contextlib
import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support.waiting import eventually

_HERE = Path(__file__).parent
_CLONE_NEWNET = 0x40000000


class Host:
    """While a sealed host is open, the calling thread and whatever it starts are on its network alone."""

    def __init__(self, path, *, sealed):
        self.sealed = sealed
        self.folder = Path(tempfile.mkdtemp(prefix="lastcall-cluster-"))
        self.path = os.pathsep.join([*map(str, path), os.environ["PATH"], "/usr/sbin", "/sbin"])
        self._lock = threading.Lock()
        self._started = 0
        self._home_network = self._own_network = None
        command = [sys.executable, "-I", _HERE / "supervisor.py"]
        if sealed:
            command = [sys.executable, "-I", _HERE / "seal.py", self.folder.name, *command]
        # The shell removes the folder even if this process is killed.
        self._keeper = subprocess.Popen(
            ["sh", "-c", 'folder=$1; shift; "$@"; rm -rf "$folder"', "sh", self.folder, *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={"PATH": self.path, "HOME": str(self.folder)},
            start_new_session=True,
        )
        self.ask("poll", 0)
        if sealed:
            init = psutil.Process(self._keeper.pid).children(recursive=True)[-1]
            self._home_network = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
            self._own_network = os.open(f"/proc/{init.pid}/ns/net", os.O_RDONLY)
        self._join(self._own_network)

    def close(self):
        self._join(self._home_network)
        for network in filter(None, (self._home_network, self._own_network)):
            os.close(network)
        self._keeper.communicate(timeout=60)

    def ask(self, name, *arguments):
        with self._lock:
            print(json.dumps([name, arguments], default=str), file=self._keeper.stdin, flush=True)
            answer = self._keeper.stdout.readline()
        if not answer:
            raise RuntimeError("the cluster's supervisor has died")
        return json.loads(answer)

    def which(self, program):
        return shutil.which(program, path=self.path)

    def start(self, *command, environment=None):
        self._started += 1
        log = self.folder / f"{Path(command[0]).name}-{self._started}.log"
        return Process(self, self.ask("start", command, log, environment or {}), log)

    def run(self, *command, timeout=120):
        process = self.start(*command)
        code = process.wait(timeout)
        assert code == 0, f"{command[0]} exited {code}: {process.output()}"
        return process.output()

    @contextlib.contextmanager
    def online(self):
        """Steps out to the machine's own network for a while, to reach a package index."""
        self._join(self._home_network)
        try:
            yield
        finally:
            self._join(self._own_network)

    def _join(self, network):
        if self.sealed and ctypes.CDLL(None, use_errno=True).setns(network, _CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), "cannot change network namespace")


@dataclass
class Process:
    host: Host
    pid: int
    log: Path

    def poll(self):
        return self.host.ask("poll", self.pid)

    def wait(self, timeout=30):
        eventually(lambda: self.poll() is not None, timeout, f"{self.log.stem} to exit")
        return self.poll()

    def send(self, number):
        self.host.ask("send", self.pid, number)

    def stop(self, number=signal.SIGKILL):
        self.send(number)
        return self.wait()

    def output(self):
        return self.log.read_text(errors="replace")
