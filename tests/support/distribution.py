"""Builds the wheel and the sdist."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
RUNTIME = ROOT / "requirements/runtime.txt"
QUICK_BUILD = {"MATURIN_PEP517_ARGS": "--profile=dev", "CARGO_PROFILE_DEV_DEBUG": "false"}
"""For a build that shows only that it works."""


def build(*command):
    """At low priority, so that a compiler does not starve the tests beside it."""
    environment = os.environ | {"CARGO_TARGET_DIR": str(ROOT / "target")}
    subprocess.run(["nice", *command], cwd=ROOT, env=environment, check=True)


def wheel_and_sdist(folder):
    """The wheel is of the profile that `make` has built, and the sdist is of what has been committed."""
    build("maturin", "build", "--profile", os.environ.get("PROFILE", "release"), "--out", folder)
    build("git", "clone", "--quiet", ROOT, folder / "clone")
    build("env", "-C", folder / "clone", "maturin", "sdist", "--out", folder)
    return next(folder.glob("*.whl")), next(folder.glob("*.tar.gz"))
