"""The command line: flags to frozen settings, one file a command.

A command imports its machinery only when it runs, as `aiohttp` alone takes longer to import than
`explain -f` takes to finish.
"""

import os
import re
import sys
from typing import NoReturn

import click

from lastcall import _core
from lastcall.cli import process
from lastcall.cli.commands import Commands
from lastcall.cli.types import Group
from lastcall.errors import LastcallError

# The last line of an answer to kubectl: whether its shell may offer files.
_FILES, _NO_FILES = ":0", ":4"


@click.group(
    cls=Group,
    commands=Commands(),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120, "show_default": True},
)
@click.version_option(_core.__version__, prog_name="lastcall")
def lastcall() -> None:
    """Ends stuck batch pods with the right outcome, and says why."""


def main() -> NoReturn:
    process.fill_standard_streams()
    as_plugin = sys.argv[0].endswith("kubectl-lastcall")
    try:
        code = lastcall.main(prog_name="kubectl lastcall" if as_plugin else "lastcall", standalone_mode=False)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        code = error.exit_code
    except click.ClickException as error:
        code = _complain(_without_secrets(error.format_message()), error.exit_code)
    except LastcallError as error:
        code = _complain(str(error), error.exit_code)
    except click.Abort:
        code = 0
    except OSError as error:
        # What could not be written is still buffered, and would fail again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 0 if isinstance(error, BrokenPipeError) else _complain(str(error), 1)
    sys.exit(code or 0)


def complete_for_kubectl() -> None:
    """`kubectl_complete-lastcall`, which kubectl runs with the words so far."""
    from click.shell_completion import ShellComplete

    *words, incomplete = sys.argv[1:] or [""]
    items = ShellComplete(lastcall, {}, "lastcall", "").get_completions(words, incomplete)
    plain = [item.value for item in items if item.type == "plain"]
    print(*plain, _FILES if len(plain) < len(items) else _NO_FILES, sep="\n")


def _without_secrets(complaint: str) -> str:
    """An argument that has lost its flag may be a token, or a webhook's URL, whose path can be the secret."""
    if unexpected := re.fullmatch(r"(Got unexpected extra arguments?) \((.*)\)", complaint, re.DOTALL):
        is_plain = re.fullmatch(r"([a-z./-]{1,20}( |$))+", unexpected[2])
        return complaint if is_plain else f"{unexpected[1]}, not shown in case of a secret. Is a flag missing?"
    return re.sub(r"(://[^/\s']*)/[^\s']+", r"\1/...", _core.without_credentials(complaint))


def _complain(message: str, code: int) -> int:
    click.echo(f"lastcall: {_core.inert(message)}", err=True)
    return code
