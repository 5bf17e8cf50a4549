import socket
from functools import partial
from pathlib import Path
from typing import Any

import click

from lastcall.cli import options, process, settings
from lastcall.cli.options import flag
from lastcall.cli.types import Command, Name


@click.command(cls=Command)
@flag("--node-name", type=Name(), help="The node whose pods to watch. Default: the host name, as for the kubelet.")
@flag("--proc-root", type=click.Path(path_type=Path), default="/proc", metavar="DIR", help="Where the host's /proc is.")
@flag("--dry-run", is_flag=True, help="Log what would be stopped, and signal nothing.")
@options.connection_flags
@options.selection_flags
@settings.flags
@options.daemon_flags
def agent(**values: Any) -> None:
    """Run the node agent, which signals every process of a container.

    It needs the host's PID namespace and CAP_KILL. Every flag has a variable: --node-name is LASTCALL_NODE_NAME.
    """
    process.exit_on_signals()

    from lastcall.agent import daemon

    agent = daemon.AgentSettings(
        connection=options.connection(values),
        selection=options.selection(values),
        policy=settings.policy(values),
        node_name=values["node_name"] or socket.gethostname().lower(),
        proc_root=values["proc_root"],
        dry_run=values["dry_run"],
        addresses=options.addresses(values),
    )
    process.run_daemon(partial(daemon.run, agent), values["logging_format"], values["log_level"])
