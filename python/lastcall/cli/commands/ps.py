import json
import socket
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lastcall.cli import options, process
from lastcall.cli.options import flag
from lastcall.cli.types import Duration, Name

if TYPE_CHECKING:
    from lastcall.agent.names import Names


@click.command()
@click.option(
    "--proc-root", type=click.Path(path_type=Path), default="/proc", metavar="DIR", help="Where the host's /proc is."
)
@click.option(
    "--container-logs-root",
    type=click.Path(path_type=Path),
    default="/var/log/containers",
    metavar="DIR",
    help="The kubelet's links to logs, which name the containers. Without them the API server is asked, if it can be.",
)
@options.pod_logs_flag
@click.option("--interval", type=Duration(zero=False), default="500ms", help="How long to measure activity for.")
@flag("--node-name", type=Name(), help="The node to ask about. Default: the host name.")
@options.output_option("table", "json")
@options.connection_flags
def ps(**values: Any) -> None:
    """List this node's containers, their activity, and all their processes."""
    process.require_linux("ps")

    from lastcall.agent.activity import survey
    from lastcall.agent.processes import describe, open_scanner
    from lastcall.cli.render import containers

    scanner = open_scanner(root := values["proc_root"])
    found = survey(scanner, _names(values), values["pod_logs_root"], values["interval"]) if scanner.containers() else []
    if values["output"] == "json":
        click.echo(json.dumps([containers.to_dict(it) for it in found], indent=2))
    elif found:
        click.echo(containers.table(found, partial(describe, scanner, command=True)))
    else:
        click.echo(f"No pod's containers are visible in {root}. Run this on a node, or in a pod with hostPID.")


def _names(values: options.Values) -> "dict[str, Names]":
    import asyncio

    from lastcall.agent import names

    node = values["node_name"] or socket.gethostname().lower()
    found = names.from_logs(values["container_logs_root"])
    return found or asyncio.run(names.from_cluster(options.connection(values), node))
