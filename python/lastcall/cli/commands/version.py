import click

from lastcall import _core


@click.command()
def version() -> None:
    """Print the version."""
    click.echo(f"lastcall, version {_core.__version__}")
