import socket
from functools import partial
from pathlib import Path
from typing import Any

import click

from lastcall.cli import options, process, settings
from lastcall.cli.options import flag
from lastcall.cli.types import Command, Name
from lastcall.errors import InputError


@click.command(cls=Command)
@flag("--node-name", type=Name(), help="The node whose pods to watch. Default: the host name, as for the kubelet.")
@flag("--proc-root", type=click.Path(path_type=Path), default="/proc", metavar="DIR", help="Where the host's /proc is.")
@flag("--detect-hangs", is_flag=True, help="Give pods that run but make no progress the condition lastcall/Hung.")
@flag(
    "--stacks",
    is_flag=True,
    help="With --detect-hangs, read a hung pod's stacks, to name the rank and the line. It needs CAP_SYS_PTRACE.",
)
@options.pod_logs_flag
@flag(
    "--cgroup-root",
    type=click.Path(path_type=Path, readable=False),
    default="/sys/fs/cgroup",
    metavar="DIR",
    help="Where the host's cgroups are. They show a pod's use of disks and CPU.",
)
@flag("--dry-run", is_flag=True, help="Log what would be done. Signals nothing, and writes nothing.")
@flag(
    "--state-hangs",
    is_flag=True,
    help="In a dry run, write the statements of hangs all the same. No controller ends a pod on those.",
)
@options.connection_flags
@options.selection_flags
@settings.flags
@options.daemon_flags
def agent(**values: Any) -> None:
    """Run the node agent, which signals every process of a container, and can detect hangs.

    It needs the host's PID namespace and CAP_KILL. Every flag has a variable: --node-name is LASTCALL_NODE_NAME.
    """
    process.require_linux("agent")
    if (values["stacks"] or values["state_hangs"]) and not values["detect_hangs"]:
        raise InputError("--stacks and --state-hangs need --detect-hangs")
    process.exit_on_signals()
    process.import_aiohttp_lightly()

    from lastcall.agent import daemon
    from lastcall.agent.hangs import HangSettings

    writes = values["state_hangs"] or not values["dry_run"]
    hangs = HangSettings(values["pod_logs_root"], values["cgroup_root"], values["stacks"], writes)
    agent = daemon.AgentSettings(
        connection=options.connection(values),
        selection=options.selection(values),
        policy=settings.policy(values),
        node_name=values["node_name"] or socket.gethostname().lower(),
        proc_root=values["proc_root"],
        hangs=hangs if values["detect_hangs"] else None,
        dry_run=values["dry_run"],
        addresses=options.addresses(values),
    )
    process.run_daemon(partial(daemon.run, agent), values["logging_format"], values["log_level"], is_busy=False)
