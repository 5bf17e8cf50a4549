"""Starts and signals a cluster's processes on request: one JSON line in, one out.

When its input closes, as it does however its owner dies, it takes them all down. Sealed, it is PID 1.
"""

import contextlib
import json
import os
import signal
import sys

children = {}


def reap(*_):
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] in children:
                children[ended[0]] = os.waitstatus_to_exitcode(ended[1])


def start(command, log, environment):
    files = [
        (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
        (os.POSIX_SPAWN_OPEN, 1, log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644),
        (os.POSIX_SPAWN_DUP2, 1, 2),
    ]
    pid = os.posix_spawnp(command[0], command, os.environ | environment, file_actions=files, setsigmask=[])
    children[pid] = None
    return pid


def send(pid, number):
    if children[pid] is None:
        os.kill(pid, number)


def main():
    signal.signal(signal.SIGCHLD, reap)
    try:
        for line in sys.stdin:
            name, arguments = json.loads(line)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
            print(json.dumps({"start": start, "send": send, "poll": children.get}[name](*arguments)), flush=True)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
    finally:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for pid in [pid for pid, code in children.items() if code is None]:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


if __name__ == "__main__":
    main()
