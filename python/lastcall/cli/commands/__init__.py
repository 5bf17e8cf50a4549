"""One file for each command."""

import importlib
from collections import UserDict

import click

_NAMES = (
    *("audit", "explain", "wait", "stacks", "history", "report", "policy"),
    *("run", "agent", "ps", "restart", "check", "certificate", "completion", "version"),
)


class Commands(UserDict[str, click.Command]):
    """Imports each when it is asked for, as a daemon would keep all the others in memory."""

    def __init__(self) -> None:
        self.data = dict.fromkeys(_NAMES, click.Command(None))

    def __getitem__(self, name: str) -> click.Command:
        if name not in self.data:
            raise KeyError(name)
        command: click.Command = getattr(importlib.import_module(f"{__name__}.{name}"), name)
        return command
