import sys

import click
from click.shell_completion import ShellComplete, get_completion_class

# The last line of an answer to kubectl: whether its shell may offer files.
_FILES, _NO_FILES = ":0", ":4"


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a shell's completion script, which also completes pods, Jobs and namespaces.

    For bash: source <(lastcall completion bash)
    """
    script = get_completion_class(shell)
    assert script
    click.echo(script(context.find_root().command, {}, "lastcall", "_LASTCALL_COMPLETE").source())


def for_kubectl() -> None:
    """`kubectl_complete-lastcall`, which kubectl runs with the words so far."""
    from lastcall.cli import lastcall

    *words, incomplete = sys.argv[1:] or [""]
    items = ShellComplete(lastcall, {}, "lastcall", "").get_completions(words, incomplete)
    plain = [item.value for item in items if item.type == "plain"]
    print(*plain, _FILES if len(plain) < len(items) else _NO_FILES, sep="\n")
