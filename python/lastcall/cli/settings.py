"""A flag for each entry in the core's table of settings, and one for the policy file."""

import math
from datetime import timedelta
from pathlib import Path
from typing import Any, assert_never

import click

from lastcall import _core
from lastcall.cli.options import Values, flag, group
from lastcall.cli.types import Duration
from lastcall.library.effective_policy import Overrides
from lastcall.library.policy import Policy, PolicyFile
from lastcall.library.settings import TABLE, default, keyword


def flag_name(setting: _core.Setting) -> str:
    """A flag that is repeated is in the singular."""
    return "--" + (setting.name.removesuffix("s") if setting.form == "globs" else setting.name)


def _attributes(setting: _core.Setting) -> dict[str, Any]:
    match setting.form:
        case "switch":
            return {"is_flag": True, "default": default(setting)}
        case "count":
            return {"type": click.IntRange(0), "metavar": "N", "default": default(setting)}
        case "duration" | "grace":
            return {"type": Duration(off=setting.form == "grace"), "default": setting.default or None}
        case "choice":
            return {"type": click.Choice(setting.choices), "default": setting.default}
        case "globs":
            return {"multiple": True, "metavar": "GLOB"}
        case "pattern":
            return {"metavar": "REGEX"}
        case _:
            assert_never(setting.form)


flags = group(
    *(flag(flag_name(it), help=it.help + " Repeatable." * (it.form == "globs"), **_attributes(it)) for it in TABLE),
    flag(
        "--policy-file",
        type=click.Path(path_type=Path, readable=False),
        metavar="FILE",
        help="A file of settings for groups of pods, and of your own rules. run and agent reload it on a change.",
    ),
)


installation_flag = flag(
    "--installation",
    metavar="NAMESPACE/NAME|none",
    help="Judge by this installation's settings and policy file. Flags win over those. Default: the one that watches "
    "the namespace; with -f, none.",
)


def overrides(values: Values) -> Overrides:
    source = click.get_current_context().get_parameter_source
    given = frozenset(it.name for it in TABLE if source(_parameter(it)) != click.core.ParameterSource.DEFAULT)
    return Overrides(policy(values), given, values.get("namespace_selector", ""), values["installation"])


def _parameter(setting: _core.Setting) -> str:
    return flag_name(setting).removeprefix("--").replace("-", "_")


def policy(values: Values) -> Policy:
    def value(setting: _core.Setting) -> Any:
        given = values[_parameter(setting)]
        if isinstance(given, float):
            return None if given == math.inf else timedelta(seconds=given)
        return given

    file = values["policy_file"] and PolicyFile.read(values["policy_file"])
    return Policy(file=file, **{keyword(setting): value(setting) for setting in TABLE})
