import json
from pathlib import Path

import click

from lastcall.cli import options
from lastcall.cli.table import align

_COMMAND_WIDTH = 200


@click.command()
@click.option(
    "--proc-root", type=click.Path(path_type=Path), default="/proc", metavar="DIR", help="Where the host's /proc is."
)
@options.output_option
def ps(proc_root: Path, output: str) -> None:
    """List this node's containers, and all their processes."""
    from lastcall.agent.processes import describe, open_scanner

    containers = open_scanner(proc_root).containers()
    if output == "json":
        rows = [{"containerID": container, "podUID": pod, "pids": pids} for container, pod, pids in containers]
        click.echo(json.dumps(rows, indent=2))
        return
    if not containers:
        click.echo(f"No pod's containers are visible in {proc_root}. Run this on a node, or in a pod with hostPID.")
        return
    table = [("POD UID", "CONTAINER", "PID", "USER", "STATE", "RSS", "COMMAND")]
    for container, pod, pids in containers:
        for pid in pids:
            it = describe(pid, command=True)
            owner = (pod or "-", container[:12]) if pid == pids[0] else ("", "")
            table.append((*owner, str(pid), it.user, it.state, it.resident, (it.command or it.name)[:_COMMAND_WIDTH]))
    click.echo("\n".join("".join(row) for row in align(table)))
