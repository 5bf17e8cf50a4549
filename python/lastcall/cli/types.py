"""The kinds of value that flags take, and the ways to spell them."""

import math
import os
import re
from typing import TYPE_CHECKING, Any

import click

from lastcall import _core
from lastcall.cli import names
from lastcall.errors import InputError
from lastcall.library.period import period_of
from lastcall.library.target import Kind, is_spelt, resource, singular

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


class Duration(click.ParamType[float]):
    """Seconds, from Go's syntax. `off` is infinite."""

    name = "duration"

    def __init__(self, *, off: bool = False, zero: bool = True) -> None:
        self._off = off
        self._zero = zero

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        if self._off and value == "off":
            return math.inf
        seconds = _core.parse_duration(_core.inert(str(value)))
        if seconds is None:
            self.fail(f"{value!r} is not a duration such as 90s or 1h30m{', or off' if self._off else ''}", param, ctx)
        if not (seconds or self._zero):
            self.fail("must be more than 0", param, ctx)
        return seconds


class Period(click.ParamType[float]):
    """A duration that may also have days."""

    name = "period"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return period_of(str(value))
        except InputError as error:
            self.fail(str(error), param, ctx)


class Header(click.ParamType[tuple[str, str]]):
    name = "name=value"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[str, str]:
        if not (match := re.fullmatch(r"([^:=]+)[:=](.*)", value)):
            self.fail("must be NAME=VALUE, or NAME: VALUE", param, ctx)  # It may be a secret.
        return match[1].strip(), match[2].strip()


class Address(click.ParamType[tuple[str, int] | None]):
    name = "address"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[str, int] | None:
        if value == "0":
            return None
        match = re.fullmatch(r"(?:\[([\w:.%]+)\]|([\w-]{1,63}(?:\.[\w-]{1,63})*|)):([0-9]{1,5})", value, re.ASCII)
        if not match or int(match[3]) > 65535:
            self.fail(f"{value!r} is not HOST:PORT, :PORT or 0", param, ctx)
        return match[1] or match[2], int(match[3])


class Name(click.ParamType[str]):
    """The name of a Kubernetes object."""

    name = "name"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not re.fullmatch(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?", value):
            self.fail(f"{value!r} is not a valid name: use lower-case letters, digits, '-' and '.'", param, ctx)
        return str(value)


class Namespace(Name):
    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list["CompletionItem"]:
        return names.complete(ctx, "namespaces", "", incomplete)


class PodName(Name):
    """Also as `kubectl get -o name` prints it."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return super().convert(re.sub(r"^(pods?|po)/", "", value), param, ctx)

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list["CompletionItem"]:
        return names.complete(ctx, "pods", "", incomplete)


class TargetName(click.ParamType[str]):
    """A word of `NAME...`, `KIND/NAME...` or `KIND NAME...`."""

    name = "name"

    def __init__(self, kinds: tuple[Kind, ...]) -> None:
        self._kinds = kinds

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return str(value)

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list["CompletionItem"]:
        spelled, slash, _ = incomplete.partition("/")
        first = next(iter(ctx.params.get(param.name or "") or ()), "")
        if not slash and (kinds := [it for it in self._kinds if is_spelt(it, first)]):
            prefixes = {kinds[0]: ""}
        elif slash:
            prefixes = dict.fromkeys([it for it in self._kinds if is_spelt(it, spelled)][:1], f"{spelled}/")
        else:
            # A word that could become job/NAME is offered whole, as shells add a space after a lone prefix.
            owners = (it for it in self._kinds if it and singular(it).startswith(incomplete))
            prefixes = {None: ""} | {it: f"{singular(it)}/" for it in owners if it.is_built_in or len(incomplete) > 2}
        apis: dict[Kind, str] = {it: f"apis/{it.group}/{it.versions[0]}" for it in prefixes if it}
        offers = (
            names.complete(ctx, resource(it), prefix, incomplete, apis.get(it)) for it, prefix in prefixes.items()
        )
        return [item for offer in offers for item in offer]


class Flag(click.Option):
    """An option that a variable mirrors: --start-grace is LASTCALL_START_GRACE."""

    def __init__(self, declarations: list[str], **attributes: Any) -> None:
        long = next(declaration for declaration in declarations if declaration.startswith("--")).partition("/")[0]
        self.variable = "LASTCALL_" + long.removeprefix("--").replace("-", "_").upper()
        super().__init__(declarations, envvar=self.variable, **attributes)

    def value_from_envvar(self, ctx: click.Context) -> Any:
        value = os.environ.get(self.variable)
        if value == "" and self.name == "selector":
            return value  # Click takes an empty variable for an unset one.
        if value is not None and isinstance(self.type, Header):
            return [*filter(str.strip, value.splitlines())]
        if value is not None and self.multiple:
            # A URL can hold commas of its own.
            return re.findall(r"[^\s]+", re.sub(r",(?=\s*https?://)" if "URL" in self.variable else ",", " ", value))
        return super().value_from_envvar(ctx)


class Command(click.Command):
    """Also takes switches as Go programs do: --leader-elect=false."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spellings: dict[str, list[str]] = {}
        for switch in self.params:
            if isinstance(switch, click.Option) and switch.is_flag:
                spellings[f"{switch.opts[0]}=true"] = switch.opts[:1]
                spellings[f"{switch.opts[0]}=false"] = switch.secondary_opts
        return super().parse_args(ctx, [word for arg in args for word in spellings.get(arg, [arg])])


class Group(click.Group):
    """Also takes a command's flags before its name, as kubectl does."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        commands = self.commands.values() if args and args[0].startswith("-") else ()
        options = (it for command in commands for it in command.params if isinstance(it, click.Option))
        takes_a_value = {spelling for option in options if not option.is_flag for spelling in option.opts}
        index = 0
        while index < len(args) and args[index].startswith("-"):
            # The last of several short flags can take a value too: -Ao json.
            last = args[index] if args[index].startswith("--") else re.sub(r"^-[Aw]+(?=.$)", "-", args[index])
            index += 2 if last in takes_a_value else 1
        if index < len(args):
            args = [args[index], *args[:index], *args[index + 1 :]]
        return super().parse_args(ctx, args)
